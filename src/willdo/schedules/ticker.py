"""Sleeps until the next due time, then claims what is due. Any number of nodes may run one."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from willdo.core.config import Config
from willdo.schedules.claims import claim_due
from willdo.store import firings, schedules
from willdo.store.database import Database, Tx
from willdo.store.schedules import ScheduleStatus
from willdo.when import Rule, next_fire

NAP_SECONDS = 1
"""Timers stand still while a machine sleeps, so the wall clock is read this often. It costs no query."""
_LOOK_AGAIN = timedelta(minutes=1)
_CONTENDED_SECONDS = 0.05
_SKEW = timedelta(hours=1)
_PRUNE_SECONDS = 3_600
_PRUNED_AT_ONCE = 2_000


async def keep_ticking(db: Database, config: Config) -> None:
    retimed = asyncio.Event()
    with db.bus.listening(schedules.RETIMED, lambda _: retimed.set()):
        while True:
            retimed.clear()
            looked = db.clock()
            if await db.read(lambda tx: firings.any_missed_after(tx, tx.now + _SKEW)):
                await db.write(_rewind)
            due = await db.read(schedules.earliest_due)
            if not due or due > db.clock():
                await _sleep(db, looked, due, retimed)
            elif not await db.write(claim_due, timedelta(minutes=config.settings.schedules.grace_minutes)):
                await asyncio.sleep(_CONTENDED_SECONDS)


async def keep_pruning(db: Database, config: Config) -> None:
    while True:
        before = db.clock() - timedelta(days=config.settings.schedules.keep_days)
        while await db.insist(firings.remove_old, before, _PRUNED_AT_ONCE):
            pass
        await db.insist(schedules.remove_finished, before)
        await asyncio.sleep(_PRUNE_SECONDS)


async def _sleep(db: Database, began: datetime, due: datetime | None, retimed: asyncio.Event) -> None:
    """Until the due time comes, a schedule changes, or the clock is set back."""
    end = min(due or began + _LOOK_AGAIN, began + _LOOK_AGAIN)
    while not retimed.is_set() and began <= (now := db.clock()) < end:
        with suppress(TimeoutError):
            async with asyncio.timeout(min((end - now).total_seconds(), NAP_SECONDS)):
                await retimed.wait()


def _rewind(tx: Tx) -> None:
    """The clock was far ahead and has been put right. What it made schedules miss is still to come."""
    for owner, schedule_id in sorted(firings.unmiss(tx, tx.now)):
        schedule = schedules.get(tx, owner, schedule_id, lock=True)
        if due := next_fire(Rule.from_json(schedule.rule), tx.now):
            status = ScheduleStatus.ACTIVE if schedule.status is ScheduleStatus.FINISHED else schedule.status
            schedules.change(tx, schedule, next_due=due, status=status)
