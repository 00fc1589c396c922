import type { ComponentChildren, RefObject } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../ui/Button";

const FAR_PIXELS = 240;
const UNFOLDING_MS = 500;

/** Scrolled from its end: at 0 the browser follows what is added, and anywhere else it holds still. */
export function FromEnd({
  scroller,
  children,
}: {
  scroller: RefObject<HTMLDivElement | null>;
  children: ComponentChildren;
}) {
  const [isAway, setAway] = useState(false);

  /** What a person unfolds should open downward, and not push itself out of sight. */
  function holdStill(event: Event) {
    const clicked = (event.target as Element).closest("summary, [aria-expanded]");
    if (!clicked) return;
    const { top } = clicked.getBoundingClientRect();
    const observer = new ResizeObserver(() =>
      scroller.current?.scrollBy(0, clicked.getBoundingClientRect().top - top),
    );
    observer.observe(clicked.closest("article") ?? clicked);
    setTimeout(() => observer.disconnect(), UNFOLDING_MS);
  }

  return (
    <>
      <div
        tabIndex={0}
        class="scroller from-end"
        ref={scroller}
        onClickCapture={holdStill}
        onScroll={(event) => setAway(event.currentTarget.scrollTop < -FAR_PIXELS)}
      >
        <div class="column">{children}</div>
      </div>
      <div class="to-latest">
        {isAway && <Button onClick={() => scroller.current?.scrollTo({ top: 0 })}>Go to the latest</Button>}
      </div>
    </>
  );
}
