import type { Call } from "../api/schema";
import { Arguments, Result } from "../ui/Code";
import { Problem } from "../ui/states";
import { duration } from "../ui/words";

export function CallDetail({ call }: { call: Call }) {
  return (
    <>
      {call.tool && call.status !== "skipped" && <Arguments args={call.args} />}
      {call.error &&
        (call.status === "skipped" ? <p class="muted">{call.error}</p> : <Problem text={call.error} />)}
      {call.status === "done" && <Result value={call.result} />}
      {call.duration_ms !== null && <p class="muted small">Took {duration(call.duration_ms)}.</p>}
    </>
  );
}
