import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

/** What is folded away is not rendered, so a long thread with large results stays light. */
export function Fold(props: {
  summary: ComponentChildren;
  look?: string;
  isOpen?: boolean;
  children: ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(!!props.isOpen);
  return (
    <details
      class={`fold ${props.look ?? ""}`}
      open={isOpen}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>
        {props.summary}
        <Icon name="chevron" />
      </summary>
      {isOpen && <div class="stack">{props.children}</div>}
    </details>
  );
}
