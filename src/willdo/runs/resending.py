"""A message that is sent again, after a dropped connection or for a better answer, repeats no call."""

from willdo.runs.turns import Turns, TurnSpec
from willdo.store import calls, messages, runs
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.runs import Run, RunStatus


def another_try(tx: Tx, owner: str, thread_id: str, spec: TurnSpec) -> TurnSpec | None:
    """`None` if the last answer stands. After a turn that stopped part way, the next sees what was done."""
    tries = _tries(tx, owner, thread_id, spec.message_id)
    has_acted = any(call.sends for turn in tries for call in calls.of_run(tx, turn.id))
    is_same_request = spec.asked_as and any(turn.spec.get("asked_as") == spec.asked_as for turn in tries)
    if tries and tries[0].status is RunStatus.DONE and (has_acted or is_same_request):
        return None
    if not has_acted:
        return spec
    ids = {turn.id for turn in tries}
    written = [one.seq for one in messages.after(tx, owner, thread_id, spec.through) if one.run_id in ids]
    return spec.model_copy(update={"through": max(written, default=spec.through)})


def _tries(tx: Tx, owner: str, thread_id: str, message_id: str | None) -> list[Run]:
    """Newest first."""
    turns = runs.listed(tx, owner, Slice(), thread_id=thread_id, kind=Turns.name).items
    return [turn for turn in turns if turn.spec.get("message_id") == message_id]
