import type { OutcomeLine } from "../api/schema";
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

export function hasUndone(lines?: OutcomeLine[] | null): boolean {
  return !!lines?.some((line) => line.status !== "done" && line.status !== "unchanged");
}

/** A run's error, unless it only repeats these lines. */
export function furtherError(error: string | null, lines?: OutcomeLine[] | null): string | undefined {
  const isTold = error?.split("\n\n").every((part) => lines?.some((line) => line.text === part));
  return error && !isTold ? error : undefined;
}
