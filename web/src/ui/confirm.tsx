import { signal } from "@preact/signals";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface Doubt {
  title: string;
  text: string;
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
  const { title, text, verb, act } = doubt.value;
  const close = () => {
    doubt.value = undefined;
  };
  return (
    <Dialog label={title} onClose={close}>
      <p class="muted">{text}</p>
      <div class="row end">
        <Button onClick={close}>Keep</Button>
        <Button look="danger" onClick={() => act().then(close)}>
          {verb}
        </Button>
      </div>
    </Dialog>
  );
}
