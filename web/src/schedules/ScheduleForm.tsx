import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { ApiError, api } from "../api/client";
import { useLoad, useSettled } from "../api/load";
import type { Preview } from "../api/schema";
import { go, to } from "../shell/route";
import { Form, Segments, type Values } from "../ui/Form";
import { Screen, Section } from "../ui/Screen";
import { Await, Caution } from "../ui/states";
import { Meaning } from "./Meaning";
import { RuleFields } from "./RuleFields";
import { fieldsOf, MODES, type Mode, modeOf, ruleOf } from "./rule";
import { readTask, type Task, TaskFields } from "./TaskFields";

/** What the words gave, on its way to the form. */
export const understood = signal<Preview & { request: string }>();

export function NewSchedule({ runId }: { runId?: string }) {
  const [seed] = useState(understood.peek());
  useEffect(() => {
    understood.value = undefined;
  }, []);
  const task = useLoad(async (): Promise<Task> => {
    if (!runId) return seed ?? { rule: { unit: "day", times: ["09:00"] } };
    const run = await api.get("/api/runs/{run_id}", { run_id: runId });
    if (!run.plan_worked)
      throw new ApiError("That run has no plan that worked, so there is none to schedule.", 422);
    return { kind: "plan", title: run.request.slice(0, 60), plan: run.plan_lines ?? "", rule: { words: "" } };
  });
  return (
    <Screen title="New schedule" back={to("schedules")}>
      {seed && !seed.ok && (
        <Caution text={`“${seed.request}”\n${seed.reason} What was understood is filled in below.`} />
      )}
      <Await loaded={task}>{(task) => <Editor task={task} />}</Await>
    </Screen>
  );
}

export function EditSchedule({ id }: { id: string }) {
  const loaded = useLoad(() => api.get("/api/schedules/{schedule_id}", { schedule_id: id }));
  return (
    <Screen title="Edit schedule" back={to("schedules", id)}>
      <Await loaded={loaded}>
        {({ plan, ...rest }) => (
          <Editor task={{ ...rest, plan: plan ? JSON.stringify(plan, null, 2) : "" }} />
        )}
      </Await>
    </Screen>
  );
}

function Editor({ task }: { task: Task }) {
  const [first] = useState(fieldsOf(task.rule ?? {}));
  const [fields, setFields] = useState(first);
  const [mode, setMode] = useState(modeOf(first));
  const rule = ruleOf(fields, mode);
  const settled = useSettled(JSON.stringify(rule));
  const isBlank = ['""', "{}"].includes(settled);
  const preview = useLoad(
    () => api.post("/api/schedules/preview", { body: { rule: JSON.parse(settled) } }),
    [settled],
  ).data;

  async function save(values: Values) {
    const isRetimed = fields !== first || mode !== modeOf(first);
    const saved = task.id
      ? await api.patch("/api/schedules/{schedule_id}", {
          schedule_id: task.id,
          body: { ...readTask(values), ...(isRetimed && { rule }) },
        })
      : await api.post("/api/schedules", { body: { ...readTask(values), rule } });
    go("schedules", saved.id);
  }

  return (
    <Form submit="Save the schedule" onSubmit={save}>
      <div class="stack loose">
        <Section title="What">
          <TaskFields task={task} />
        </Section>
        <Section title="When">
          <Segments
            label="How to say when"
            hidesLabel
            options={MODES}
            value={mode}
            onChange={(mode: Mode) => setMode(mode)}
          />
          <RuleFields
            mode={mode}
            fields={fields}
            change={(changes) => setFields({ ...fields, ...changes })}
          />
          <div role="status">
            {preview &&
              !isBlank &&
              (preview.ok ? (
                <div class="card padded">
                  <Meaning {...preview} />
                </div>
              ) : (
                <Caution text={preview.reason} />
              ))}
          </div>
        </Section>
      </div>
    </Form>
  );
}
