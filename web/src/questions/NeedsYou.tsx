import { api } from "../api/client";
import { questionCount, questions } from "../api/live";
import { useLoad } from "../api/load";
import type { RunView } from "../api/schema";
import { to } from "../shell/route";
import { Screen } from "../ui/Screen";
import { Empty, Loading } from "../ui/states";
import { QuestionCard } from "./QuestionCard";

export function NeedsYou() {
  const open = questions.value;
  const runs = useLoad(() => api.get("/api/runs", { brief: true, active: true, limit: 500 }), [open]).data
    ?.items;
  const unshown = questionCount.value - (open?.length ?? 0);
  return (
    <Screen title="Needs you">
      {!open && <Loading />}
      {open?.length === 0 && (
        <Empty icon="check" title="Nothing is waiting">
          When willdo has a question, or wants to change something, it stops and asks here.
        </Empty>
      )}
      {unshown > 0 && <p class="muted">{unshown} older ones appear as you answer these.</p>}
      {open?.toReversed().map((question) => (
        <QuestionCard
          key={question.id}
          question={question}
          origin={<Origin run={runs?.find((run) => run.id === question.run_id)} />}
        />
      ))}
    </Screen>
  );
}

function Origin({ run }: { run?: RunView }) {
  if (!run) return null;
  return (
    <a href={run.kind === "turn" && run.thread_id ? to("chat", run.thread_id) : to("jobs", run.id)}>
      {run.request}
    </a>
  );
}
