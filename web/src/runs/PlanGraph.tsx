/** A plan's steps in rows, where each row can run side by side. The browser places them, and lines follow. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Call, StepOutline } from "../api/schema";
import { StatusMark } from "../ui/Status";
import { duration } from "../ui/words";
import { arrange } from "./arrange";
import { spanOf } from "./Timeline";

interface Props {
  steps: readonly StepOutline[];
  calls: Call[];
  chosen?: string;
  onChoose(id: string): void;
}

export function PlanGraph({ steps, calls, chosen, onChoose }: Props) {
  const graph = useRef<HTMLDivElement>(null);
  const [curves, setCurves] = useState<string[]>([]);
  const { rows, edges } = arrange(steps);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      const buttons = [...(graph.current?.querySelectorAll("button") ?? [])];
      const nodes = new Map(buttons.map((button) => [button.value, button]));
      setCurves(edges.map(({ from, to }) => curve(nodes.get(from), nodes.get(to.id))));
    });
    observer.observe(graph.current as Element);
    return () => observer.disconnect();
  }, [steps.map((step) => `${step.id}<${step.needs}`).join()]);

  return (
    <div class="graph" ref={graph}>
      <svg aria-hidden="true">
        {edges.map(({ from, to }, place) => (
          <path
            key={`${from} ${to.id}`}
            d={curves[place]}
            data-status={to.status}
            data-aside={!!chosen && chosen !== from && chosen !== to.id}
          />
        ))}
      </svg>
      {rows.map((row) => (
        <div key={row[0]?.id} class="graph-row">
          {row.map((step) => (
            <button
              key={step.id}
              type="button"
              class="step"
              value={step.id}
              data-status={step.status}
              aria-expanded={step.id === chosen}
              onClick={() => onChoose(step.id)}
            >
              <StatusMark status={step.status} />
              <b class="clip">{step.id}</b>
              <small>
                {tally(
                  step,
                  calls.filter((call) => call.step === step.id),
                )}
              </small>
              <span class="clip mono">{step.is_code ? step.line : (step.tool ?? "think")}</span>
            </button>
          ))}
        </div>
      ))}
    </div>
  );
}

function tally(step: StepOutline, calls: Call[]): string {
  const span = step.status === "done" && spanOf(calls);
  return [calls.length > 1 && `×${calls.length}`, span && duration(span.length)].filter(Boolean).join(" · ");
}

function curve(from?: HTMLElement, to?: HTMLElement): string {
  if (!from || !to) return "";
  const [x1, y1] = [from.offsetLeft + from.offsetWidth / 2, from.offsetTop + from.offsetHeight];
  const [x2, y2] = [to.offsetLeft + to.offsetWidth / 2, to.offsetTop];
  const middle = (y1 + y2) / 2;
  return `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}`;
}
