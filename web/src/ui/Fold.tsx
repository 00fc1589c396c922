import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  summary: ComponentChildren;
  look?: string;
  isOpen?: boolean;
  /** For a form's fields, which count even when they are out of sight. */
  isKept?: boolean;
  children: ComponentChildren;
}

/** What is folded away is not rendered, so a long thread with large results stays light. */
export function Fold(props: Props) {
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
      {(isOpen || props.isKept) && <div class="stack">{props.children}</div>}
    </details>
  );
}
