import type { ComponentChildren, RefObject } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../ui/Button";

const FAR_PIXELS = 240;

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
    if ((event.target as Element).closest("summary, [aria-expanded]") && scroller.current?.scrollTop === 0)
      scroller.current.scrollTop = -1;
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
