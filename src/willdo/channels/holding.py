"""Work that only one node may do at a time."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

from willdo.store import leases
from willdo.store.database import Database, StoreDown


async def while_holding(
    db: Database,
    name: str,
    node: str,
    work: Callable[[], Coroutine[Any, Any, None]],
    term: timedelta = leases.TERM,
) -> None:
    """Wait for the lease, then do the work until it ends or the lease is lost.

    A node that froze goes on for a moment after it wakes, so the work must be harmless done twice.
    """
    pause = term.total_seconds() / 3
    while not await db.write(leases.take, name, node, term):
        await asyncio.sleep(pause)
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=pause))[0]:
            if not await db.write(leases.take, name, node, term):
                return
        working.result()
    finally:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        with suppress(StoreDown):
            await db.write(leases.release, name, node)
