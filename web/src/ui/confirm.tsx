import { signal } from "@preact/signals";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface Doubt {
  title: string;
  text: string;
  items?: string[];
  verb: string;
  act(): Promise<unknown>;
}

const doubt = signal<Doubt>();

/** Ask before something that cannot be undone. */
export function confirmFirst(asked: Doubt) {
  doubt.value = asked;
}

export function Confirmation() {
  if (!doubt.value) return null;
  const asked = doubt.value;
  const { title, text, items, verb, act } = asked;
  // What was confirmed may have led to a further question.
  const close = () => {
    if (doubt.peek() === asked) doubt.value = undefined;
  };
  return (
    <Dialog key={title} label={title} onClose={close}>
      <p class="muted">{text}</p>
      {items && <p class="verbatim">{items.join("\n")}</p>}
      <div class="row end">
        <Button onClick={close}>Keep</Button>
        <Button look="danger" onClick={() => act().then(close)}>
          {verb}
        </Button>
      </div>
    </Dialog>
  );
}
