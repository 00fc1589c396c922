/** A reply's tool calls: a folded row for each, and a live graph for a plan. */
import { api } from "../api/client";
import { useLoad } from "../api/load";
import { PlanCard } from "../runs/PlanCard";
import { Arguments, Result } from "../ui/Code";
import { Fold } from "../ui/Fold";
import { StatusMark } from "../ui/Status";
import type { Conversation } from "./conversation";
import { parsed, type ToolCall } from "./entries";

interface Props {
  chat: Conversation;
  call: ToolCall;
  result?: string;
  runId?: string | null;
  isActive: boolean;
}

export function CallRow({ chat, call, result, isActive }: Props) {
  const isAsking = isActive && chat.questions.value.some((question) => question.tool === call.name);
  const pending = isAsking ? "waiting" : isActive ? "running" : "cancelled";
  const gist = Object.values(call.args)
    .flat()
    .filter((value) => typeof value !== "object");
  const summary = (
    <>
      <StatusMark status={result === undefined ? pending : outcomeOf(result)} />
      <b class="mono">{call.name}</b>
      <span class="grow clip muted">{gist.join(", ").slice(0, 200)}</span>
    </>
  );
  return (
    <Fold summary={summary} look="card call">
      <Arguments args={call.args} />
      {result !== undefined && <Result value={parsed(result)} />}
    </Fold>
  );
}

/** A run keeps its last plan only, so an earlier one of the same turn is shown as a plain call. */
export function TurnPlan(props: Props) {
  const { chat, call, result, runId, isActive } = props;
  const live = isActive && chat.plan.value?.run_id === runId ? chat.plan.value?.steps : undefined;
  const { data: run } = useLoad(
    async () => (runId ? api.get("/api/runs/{run_id}", { run_id: runId }) : undefined),
    [runId, isActive, result, live?.map((step) => step.status).join()],
  );
  const calls = chat.entries.peek().flatMap((entry) => (entry.run_id === runId && entry.tool_calls) || []);
  const isLatest = calls.findLast((other) => other.name === "plan")?.id === call.id;
  const steps = live ?? run?.steps;
  return run && steps?.length && isLatest ? (
    <PlanCard run={{ ...run, steps }} isInChat />
  ) : (
    <CallRow {...props} />
  );
}

/** A thread stores what the model was told of a call, and that begins so when the call did not succeed. */
function outcomeOf(result: string): string {
  if (result.startsWith("It is not known whether this was done.")) return "unknown";
  return result.startsWith("Not done.") ? "failed" : "done";
}
