import { useState } from "preact/hooks";
import { Button, CopyButton } from "./Button";
import { plural } from "./words";

const SHOWN_AT_FIRST = 20_000;
const DEEPEST_HANG = 16;
const DIFF_LINES: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };
// Controls and direction marks, which could make one thing read as another.
const UNSEEN = /(?![\t\n\u200c\u200d]|\r\n)[\p{Cc}\p{Cf}\u2028\u2029]/gu;

export function Code({ text, language }: { text: string; language?: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = revealed(showsAll ? text : text.slice(0, SHOWN_AT_FIRST));
  return (
    <div class="code">
      <div class="row">
        <span class="grow clip">{language}</span>
        <CopyButton text={text} />
      </div>
      <pre tabIndex={0}>
        {showsAll && language !== "diff" ? shown : shown.split(/(?<=\n)/).map((text) => line(text, language))}
      </pre>
      {!showsAll && text.length > SHOWN_AT_FIRST && (
        <Button look="quiet" onClick={() => setShowsAll(true)}>
          Show all {plural(text.length, "character")}
        </Button>
      )}
    </div>
  );
}

/** A tool's result. It is never read as markup. */
export function Result({ value, label = "Result" }: { value: unknown; label?: string }) {
  return <Code language={label} text={typeof value === "string" ? value : JSON.stringify(value, null, 2)} />;
}

/** A call's arguments, whole and exact. */
export function Arguments({ args }: { args: Record<string, unknown> }) {
  const entries = Object.entries(args);
  if (!entries.length) return <p class="muted small">No arguments.</p>;
  return (
    <dl class="pairs">
      {entries.map(([name, value]) => (
        <div key={name}>
          <dt>{revealed(name)}</dt>
          {typeof value === "string" && value ? (
            <dd>{revealed(value)}</dd>
          ) : (
            <dd class="mono">{revealed(json(value))}</dd>
          )}
        </div>
      ))}
    </dl>
  );
}

function json(value: unknown): string {
  const short = JSON.stringify(value);
  return short.length < 70 ? short : JSON.stringify(value, null, 2);
}

function revealed(text: string): string {
  return text.replace(
    UNSEEN,
    (mark) => `‹U+${mark.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

/** What wraps hangs under its own line, so that indentation keeps its meaning on a narrow screen. */
function line(text: string, language?: string) {
  const hang = Math.min(text.search(/[^ ]|$/), DEEPEST_HANG) + 2;
  return (
    <span
      class={language === "diff" ? DIFF_LINES[text.charAt(0)] : undefined}
      style={{ paddingLeft: `${hang}ch`, textIndent: `-${hang}ch` }}
    >
      {text}
    </span>
  );
}
