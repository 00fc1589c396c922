"""Sleeps until the next due time and claims what is due, and puts schedules right after a wrong clock.

Any number of nodes may run a ticker.
"""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from willdo.core.clock import SKEW
from willdo.core.config import Config
from willdo.runs.service import Runs
from willdo.runs.worker import times_to_prune
from willdo.schedules.claims import claim_due
from willdo.schedules.rewinding import rewind
from willdo.store import firings, schedules
from willdo.store.database import Database

NAP_SECONDS = 1
"""Timers stand still while a machine sleeps, so the wall clock is read this often. It costs no query."""
_LOOK_AGAIN = timedelta(minutes=1)
_CONTENDED_SECONDS = 0.05
_UNLIKELY_LEAP = timedelta(days=60)
_NAPS_IN_DOUBT = 20
_PRUNED_AT_ONCE = 2_000


async def keep_ticking(service: Runs, config: Config) -> None:
    db, retimed = service.db, asyncio.Event()
    with db.bus.listening(schedules.RETIMED, lambda _: retimed.set()):
        # The clock may have been put right while willdo was stopped.
        await db.write(rewind, service)
        believed = min(filter(None, [db.clock(), await db.read(schedules.earliest_due)]))
        while True:
            retimed.clear()
            looked = await _time_after(db, believed)
            if looked < believed - SKEW:
                await db.write(rewind, service)
            believed = looked
            due = await db.read(schedules.earliest_due)
            if not due or due > looked:
                await _sleep(db, looked, due, retimed)
            elif not await db.write(claim_due, timedelta(minutes=config.settings.schedules.grace_minutes)):
                await asyncio.sleep(_CONTENDED_SECONDS)


async def keep_pruning(db: Database, config: Config) -> None:
    async for now in times_to_prune(db.clock):
        before = now - timedelta(days=config.settings.schedules.keep_days)
        while await db.write_retrying(firings.remove_old, before, _PRUNED_AT_ONCE):
            pass
        await db.write_retrying(schedules.remove_finished, before)


async def _time_after(db: Database, believed: datetime) -> datetime:
    """A clock that has leapt months ahead gets a moment to be put right, as it often is after booting."""
    for _ in range(_NAPS_IN_DOUBT):
        if (now := db.clock()) - believed < _UNLIKELY_LEAP:
            return now
        await asyncio.sleep(NAP_SECONDS)
    return db.clock()


async def _sleep(db: Database, began: datetime, due: datetime | None, retimed: asyncio.Event) -> None:
    """Until the due time comes, a schedule changes, or the clock is set back."""
    end = min(due or began + _LOOK_AGAIN, began + _LOOK_AGAIN)
    while not retimed.is_set() and began <= (now := db.clock()) < end:
        with suppress(TimeoutError):
            async with asyncio.timeout(min((end - now).total_seconds(), NAP_SECONDS)):
                await retimed.wait()
