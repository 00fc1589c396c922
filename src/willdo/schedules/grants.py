"""Takes back the standing approvals of a server that has been removed."""

from willdo.schedules.revisions import UndoableSchedules
from willdo.store import revisions, runs, schedules
from willdo.store.database import Tx
from willdo.store.runs import Run
from willdo.store.schedules import Schedule
from willdo.tools.policy import patterns_without_server


def withdraw_grants(tx: Tx, server: str) -> None:
    """From every person's schedules, their firings that have not ended, and the copies kept for undoing."""
    under_way = runs.table.c.finished_at.is_(None) & runs.table.c.schedule_id.is_not(None)
    for run in tx.all(Run, runs.table.select().where(under_way)):
        if (kept := patterns_without_server(run.granted, server)) != run.granted:
            runs.change(tx, run.id, granted=kept)
    for found in tx.all(Schedule, schedules.table.select()):
        if patterns_without_server(found.task.granted, server) != found.task.granted:
            schedule = schedules.get(tx, found.owner, found.id, lock=True)
            kept = patterns_without_server(schedule.task.granted, server)
            schedules.change(tx, schedule, task=schedule.task.model_copy(update={"granted": kept}))
    for seq, copy in revisions.copies_of_kind(tx, UndoableSchedules.kind).items():
        if (kept := patterns_without_server(copy["task"]["granted"], server)) != tuple(
            copy["task"]["granted"]
        ):
            revisions.change_copy(tx, seq, copy | {"task": copy["task"] | {"granted": kept}})
