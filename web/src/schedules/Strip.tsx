import type { Firing } from "../api/schema";
import { lookOf } from "../ui/Status";
import { when } from "../ui/words";

/** Outcomes from oldest to newest. What went wrong stands lower, so colour is not the only sign. */
export function Strip({ firings }: { firings: Firing[] }) {
  if (!firings.length) return null;
  const inOrder = firings.toReversed();
  return (
    <span
      class="strip"
      role="img"
      aria-label={`Outcomes, oldest first: ${inOrder.map((firing) => firing.status).join(", ")}`}
    >
      {inOrder.map((firing) => (
        <i
          key={firing.due}
          class={lookOf(firing.status).tone}
          title={`${when(firing.due)}: ${firing.status}`}
        />
      ))}
    </span>
  );
}
