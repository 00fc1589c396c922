"""Deletes finished runs and read notices once they are old."""

import asyncio
from datetime import timedelta

from willdo.core.config import Config
from willdo.runs.engine import Engine
from willdo.store import notices, runs
from willdo.store.database import Database

_RUNS_AT_ONCE = 200
_FIRST_PAUSE_SECONDS = 60
_PAUSE_SECONDS = 3_600


async def keep_pruning(db: Database, engine: Engine, config: Config) -> None:
    await asyncio.sleep(_FIRST_PAUSE_SECONDS)
    while True:
        await prune(db, engine, config)
        await asyncio.sleep(_PAUSE_SECONDS)


async def prune(db: Database, engine: Engine, config: Config) -> None:
    before = db.clock() - timedelta(days=config.settings.runs.keep_days)
    await db.insist(notices.remove_read, before)
    while await db.insist(runs.remove_finished, before, _RUNS_AT_ONCE):
        pass
    await engine.forget(before)
