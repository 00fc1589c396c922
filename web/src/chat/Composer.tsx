import { signal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { hasKeyboard } from "../shell/width";
import { attempt } from "../ui/Button";
import { Icon } from "../ui/Icon";

interface Draft {
  key: string;
  get(): string;
  set(text: string): void;
}

const edits = signal(0);

/** What was typed and not sent outlasts a reload, and a visit to another screen. */
export function draftOf(threadId = ""): Draft {
  const key = `draft:${threadId}`;
  return {
    key,
    get() {
      edits.value;
      return sessionStorage.getItem(key) ?? "";
    },
    set(text) {
      if (text) sessionStorage.setItem(key, text);
      else sessionStorage.removeItem(key);
      edits.value++;
    },
  };
}

interface Props {
  draft: Draft;
  isActive: boolean;
  onSend(text: string): Promise<void>;
  onStop(): Promise<void>;
}

export function Composer({ draft, isActive, onSend, onStop }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const text = draft.get();
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "0";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text]);
  useEffect(() => {
    if (hasKeyboard.value) box.current?.focus();
  }, [draft.key, !text]);

  function send(event: Event) {
    event.preventDefault();
    if (!text.trim()) return;
    draft.set("");
    attempt(() =>
      onSend(text.trim()).catch((error) => {
        draft.set(`${text}${draft.get()}`);
        throw error;
      }),
    );
  }

  return (
    <form class="composer" onSubmit={send}>
      <textarea
        ref={box}
        rows={1}
        dir="auto"
        aria-label="Message"
        placeholder="Ask, or say what to do and when"
        value={text}
        onInput={(event) => draft.set(event.currentTarget.value)}
        onKeyDown={(event) =>
          event.key === "Enter" && hasKeyboard.value && !event.shiftKey && !event.isComposing && send(event)
        }
      />
      {isActive && !text.trim() ? (
        <button type="button" aria-label="Stop" title="Stop" onClick={() => attempt(onStop)}>
          <Icon name="stop" />
        </button>
      ) : (
        <button type="submit" aria-label="Send" title="Send" disabled={!text.trim()}>
          <Icon name="send" />
        </button>
      )}
    </form>
  );
}
