import { api } from "../api/client";
import type { OutcomeLine } from "../api/schema";
import { Button } from "../ui/Button";
import { confirmFirst } from "../ui/confirm";
import { Icon } from "../ui/Icon";
import { lookOf } from "../ui/Status";
import { Ticked } from "../ui/states";
import "./runs.css";

/** What a run's calls left undone and what they changed. Only what is undone draws the eye. */
export function Outcome({ lines }: { lines?: OutcomeLine[] | null }) {
  if (!lines?.length) return null;
  return (
    <ul class="outcome" data-undone={hasUndone(lines)} aria-label="What was changed">
      {lines.map(({ status, text }) => (
        <li key={text} data-tone={lookOf(status).tone}>
          <Icon name={lookOf(status).icon} />
          <span>
            <Ticked text={text} />
          </span>
        </li>
      ))}
    </ul>
  );
}

/** The run's outcome then says what was put back, and what could not be. */
export function UndoButton({ run_id, onUndone }: { run_id: string; onUndone(): unknown }) {
  const ask = () =>
    confirmFirst({
      title: "Undo what this changed?",
      text: "Files, notes, memories, schedules and skills go back to how they were. Calls to other servers stay done.",
      verb: "Undo",
      act: () => api.post("/api/runs/{run_id}/undo", { run_id }).finally(onUndone),
    });
  return (
    <div class="row">
      <Button icon="undo" onClick={ask}>
        Undo
      </Button>
    </div>
  );
}

export function hasUndone(lines?: OutcomeLine[] | null): boolean {
  return !!lines?.some((line) => ["failed", "denied", "unknown"].includes(line.status));
}

/** A run's error, unless it only repeats these lines. */
export function furtherError(error: string | null, lines?: OutcomeLine[] | null): string | undefined {
  const isTold = error?.split("\n\n").every((part) => lines?.some((line) => line.text === part));
  return error && !isTold ? error : undefined;
}
