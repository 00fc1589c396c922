import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Call, RunView, StepOutline, Usage } from "../api/schema";
import { go, to } from "../shell/route";
import { Button } from "../ui/Button";
import { Arguments, Result } from "../ui/Code";
import { download } from "../ui/download";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";
import { StatusMark } from "../ui/Status";
import { Problem } from "../ui/states";
import { duration, plural } from "../ui/words";
import { PlanGraph } from "./PlanGraph";
import "./runs.css";

export function PlanCard({ run, isInChat }: { run: RunView; isInChat?: boolean }) {
  const [chosen, choose] = useState<string>();
  const steps = run.finished_at ? run.steps.map((step) => settled(step, run.trajectory)) : run.steps;
  const step = steps.find((one) => one.id === chosen);
  const done = steps.filter((one) => one.status === "done").length;
  return (
    <section class="plan card" aria-label="Plan">
      <header class="row">
        <Icon name="graph" />
        <b>Plan</b>
        <span class="grow muted small">
          {done} of {plural(run.steps.length, "step")} done
        </span>
        {isInChat && run.finished_at && (
          <a class="small" href={to("jobs", run.id)}>
            Timeline · {plural(tokens(run.usage), "token")}
          </a>
        )}
      </header>
      <PlanGraph
        steps={steps}
        calls={run.trajectory}
        chosen={chosen}
        onChoose={(id) => choose(id === chosen ? undefined : id)}
      />
      {step && (
        <StepDetail
          key={step.id}
          step={step}
          calls={run.trajectory.filter((call) => call.step === step.id)}
        />
      )}
      {run.finished_at && run.plan && <PlanActions run={run} />}
    </section>
  );
}

export function tokens(usage: Usage): number {
  return usage.input_tokens + usage.output_tokens;
}

/** A run that was cut short leaves its steps as they last stood, but its calls say how far each got. */
function settled(step: StepOutline, trajectory: Call[]): StepOutline {
  if (["done", "failed", "skipped"].includes(step.status)) return step;
  const statuses = trajectory.filter((call) => call.step === step.id).map((call) => call.status);
  if (statuses.every((status) => status === "skipped")) return { ...step, status: "skipped" };
  return { ...step, status: statuses.every((status) => status === "done") ? "done" : "failed" };
}

function StepDetail({ step, calls }: { step: StepOutline; calls: Call[] }) {
  const [only] = calls.length === 1 ? calls : [];
  return (
    <section class="step-detail stack" aria-label={`Step ${step.id}`}>
      <p class="mono verbatim small">{step.line}</p>
      {!calls.length && <p class="muted small">It has made no call.</p>}
      {only ? (
        <CallDetail call={only} />
      ) : (
        calls.map((call) => (
          <Fold key={call.key} look="card call" summary={<CallSummary call={call} />}>
            <CallDetail call={call} />
          </Fold>
        ))
      )}
    </section>
  );
}

function CallSummary({ call }: { call: Call }) {
  return (
    <>
      <StatusMark status={call.status} />
      <span class="grow clip mono">{JSON.stringify(call.args)}</span>
    </>
  );
}

export function CallDetail({ call }: { call: Call }) {
  return (
    <>
      {call.tool && call.status !== "skipped" && <Arguments args={call.args} />}
      {call.error &&
        (call.status === "skipped" ? <p class="muted">{call.error}</p> : <Problem text={call.error} />)}
      {call.status === "done" && <Result value={call.result} />}
      {call.duration_ms !== null && <p class="muted small">Took {duration(call.duration_ms)}.</p>}
    </>
  );
}

function PlanActions({ run }: { run: RunView }) {
  async function runAgain() {
    const body = { plan: run.plan, title: run.request.slice(0, 200) };
    go("jobs", (await api.post("/api/runs", { body })).id);
  }
  return (
    <footer class="row">
      <Button look="quiet" icon="play" onClick={runAgain}>
        Run again
      </Button>
      <a class="button quiet" href={to("schedules", "new", run.id)}>
        <Icon name="calendar" /> Schedule
      </a>
      <Button
        look="quiet"
        icon="download"
        onClick={() => download("plan.json", JSON.stringify(run.plan, null, 2))}
      >
        Download
      </Button>
    </footer>
  );
}
