/** A yes or no to one call. What is on show is what runs, so an edit replaces the preview. */
import { useState } from "preact/hooks";
import { Button } from "../ui/Button";
import { Arguments } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { Check, Form, Input } from "../ui/Form";
import { Markdown } from "../ui/Markdown";
import { readFields, readJson, SchemaFields, schemaOf } from "../ui/SchemaFields";
import type { Answering } from "./QuestionCard";

export function Approval({ question, onAnswer }: Answering) {
  const [mode, setMode] = useState<"reading" | "editing" | "denying">("reading");
  const { args, detail, tool } = question;
  // A preview with code in it, such as a skill's, says what the arguments would, and more readably.
  const showsCode = !!detail?.includes("```");
  const isCall = question.kind === "approval" && !!tool;
  const [yes, no] =
    question.kind === "unknown_outcome" ? ["Run it again", "Do not repeat"] : ["Approve", "Deny"];
  const back = (
    <Button look="quiet" onClick={() => setMode("reading")}>
      Back
    </Button>
  );
  if (mode === "editing")
    return <Editor question={question} onAnswer={onAnswer} onBack={() => setMode("reading")} />;

  const choices = (
    <>
      <Button onClick={() => onAnswer({ approved: false })}>{no}</Button>
      {isCall && Object.keys(args ?? {}).length > 0 && (
        <Button onClick={() => setMode("editing")}>Edit</Button>
      )}
      {isCall && (
        <Button look="quiet" onClick={() => setMode("denying")}>
          Say why not
        </Button>
      )}
    </>
  );
  return (
    <>
      {detail && <Markdown text={detail} />}
      {args && !showsCode && <Arguments args={args} />}
      {args && showsCode && (
        <Fold summary="Exact arguments">
          <Arguments args={args} />
        </Fold>
      )}
      {mode === "denying" ? (
        <Form
          key={mode}
          submit={no}
          onSubmit={({ text }) => onAnswer({ approved: false, text })}
          otherActions={back}
        >
          <Input label="Why not, or what to do instead" name="text" required />
        </Form>
      ) : (
        <Form
          submit={yes}
          onSubmit={({ always }) => onAnswer({ approved: true, always: !!always })}
          otherActions={choices}
        >
          {isCall && <Check name="always" label={`Always allow ${tool}`} />}
        </Form>
      )}
    </>
  );
}

function Editor({ question, onAnswer, onBack }: Answering & { onBack(): void }) {
  const [isJson, setJson] = useState(false);
  const schema = schemaOf(question.args ?? {});
  const others = (
    <>
      <Button onClick={onBack}>Discard edits</Button>
      <Button look="quiet" onClick={() => setJson(!isJson)}>
        {isJson ? "Start over with fields" : "Start over in JSON"}
      </Button>
    </>
  );
  return (
    <Form
      submit="Approve as edited"
      otherActions={others}
      onSubmit={({ json = "", always }, form) =>
        onAnswer({
          approved: true,
          always: !!always,
          args: isJson ? readJson(json, "The arguments") : readFields(schema, form),
        })
      }
    >
      {isJson ? (
        <Input
          label="Arguments"
          name="json"
          rows={8}
          isCode
          initial={JSON.stringify(question.args, null, 2)}
        />
      ) : (
        <SchemaFields schema={schema} />
      )}
      <Check name="always" label={`Always allow ${question.tool}`} />
    </Form>
  );
}
