"""A message that is sent again, after a dropped connection or for a better answer, repeats no call."""

from willdo.core.messages import Role
from willdo.runs.outcome import has_answered
from willdo.runs.turns import Turns, TurnSpec
from willdo.store import calls, messages, notices, runs
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.runs import Run


def another_try(tx: Tx, owner: str, thread_id: str, spec: TurnSpec) -> TurnSpec | None:
    """A turn that sees the calls of the earlier tries, or `None` if the client only missed the answer."""
    turns = runs.listed(tx, owner, Slice(), thread_id=thread_id, kind=Turns.name).items
    tries = [turn for turn in turns if turn.spec.get("message_id") == spec.message_id]
    if tries and _was_missed(tx, tries[0], spec.asked_as):
        return None
    acted = {turn.id for turn in tries if any(call.sends for call in calls.of_run(tx, turn.id))}
    written = [one for one in messages.after(tx, owner, thread_id, spec.through) if one.run_id in acted]
    last_call = max((one.seq for one in written if one.tool_calls or one.role is Role.TOOL), default=0)
    return spec.model_copy(update={"through": last_call or spec.through})


def _was_missed(tx: Tx, turn: Run, asked_as: str | None) -> bool:
    """A turn that nobody watched to its end has left a notice."""
    if not has_answered(turn):
        return False
    unread = notices.listed(tx, turn.owner, Slice(), unread=True).items
    return turn.spec.get("asked_as") == asked_as or any(notice.run_id == turn.id for notice in unread)
