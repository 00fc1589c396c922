"""Schedules as things whose changes can be undone."""

from collections.abc import Callable

from willdo.core.values import Json
from willdo.store import firings, schedules
from willdo.store.database import Tx
from willdo.store.firings import Firing, FiringMemo, FiringStatus
from willdo.store.revisions import Undoable, quoted
from willdo.store.schedules import Schedule, ScheduleStatus
from willdo.when import Rule, next_fire

_EDITED = ("task", "rule", "request", "status")


class UndoableSchedules(Undoable):
    """A state is the schedule, and what its last firing left for the next."""

    kind = "schedule"

    def __init__(self, delete: Callable[[Tx, str, str], object]) -> None:
        self._delete = delete

    def read(self, tx: Tx, owner: str, name: str) -> Json:
        if not (schedule := schedules.find(tx, owner, name)):
            return None
        kept = firings.last_kept(tx, name)
        return schedule.model_dump(mode="json") | {"kept": kept and kept.model_dump(mode="json")}

    def compared(self, state: Json) -> Json:
        """A firing changes nothing that counts, unless it was the last."""
        return [state["task"], state["rule"], state["status"]]

    def label(self, name: str, state: Json) -> str:
        return f"the schedule {quoted(state['task']['title'] if state else name)}"

    def removal(self, name: str, before: Json, after: Json) -> str | None:
        """A draft that the person turned down was never their schedule."""
        return (
            None if before["status"] == ScheduleStatus.UNCONFIRMED else super().removal(name, before, after)
        )

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        if state is None:
            self._delete(tx, owner, name)
            return
        earlier = Schedule.model_validate(state | {"run_id": None, "updated_at": tx.now})
        # It goes on from now, as after a pause. If its only time has passed meanwhile, it is late.
        next_due = earlier.next_due and (next_fire(Rule.from_json(earlier.rule), tx.now) or earlier.next_due)
        if present := schedules.find(tx, owner, name, lock=True):
            schedules.change(
                tx, present, next_due=next_due, **{one: getattr(earlier, one) for one in _EDITED}
            )
            return
        schedules.add(tx, earlier.model_copy(update={"next_due": next_due}))
        if state["kept"]:
            due = FiringMemo.model_validate(state["kept"]).due
            last = Firing(schedule_id=name, due=due, status=FiringStatus.DONE, created_at=tx.now)
            firings.claim(tx, [(owner, last)])
            firings.change(tx, name, due, kept=state["kept"])
