"""Each node says that it is alive, and hands out the work of those that no longer do."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from willdo.runs.worker import Worker
from willdo.store import nodes, topics
from willdo.store.database import Database, StoreDown, Tx

log = logging.getLogger(__name__)

BEAT_SECONDS = 3


@asynccontextmanager
async def membership(db: Database, node: str) -> AsyncIterator[None]:
    await db.write(_join, node)
    beating = asyncio.create_task(_keep_beating(db, node))
    try:
        yield
    finally:
        beating.cancel()
        with suppress(StoreDown):
            await db.write(nodes.leave, node)


async def keep_recovering(db: Database, worker: Worker) -> None:
    """DBOS does not notice that a node has died, so it is told whose runs to queue again."""
    is_due = asyncio.Event()
    with db.bus.listening(topics.NODE_GONE, lambda _: is_due.set()):
        while True:
            is_due.clear()
            if dead := await worker.busy_nodes() - await db.write_retrying(nodes.living):
                await worker.recover(dead)
            with suppress(TimeoutError):
                await asyncio.wait_for(is_due.wait(), nodes.DEAD_AFTER.total_seconds())


def _join(tx: Tx, node: str) -> None:
    """Leaving first drops the slots that this node held when it was killed."""
    nodes.leave(tx, node)
    nodes.beat(tx, node)


async def _keep_beating(db: Database, node: str) -> None:
    steady_since = last_beat = time.monotonic()
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        try:
            if not await db.write(nodes.beat, node):
                log.warning("This node had been given up for dead. Others have its runs now.")
                db.bus.wake_all()
            now = time.monotonic()
            steady_since, last_beat = now if now - last_beat > 3 * BEAT_SECONDS else steady_since, now
            # After an outage every node looks dead, so each first gives the others time to come back.
            if now - steady_since > 2 * BEAT_SECONDS:
                await db.write(nodes.remove_silent, nodes.DEAD_AFTER)
        except StoreDown as error:
            log.warning("%s", error)
        except Exception:
            log.exception("A heartbeat failed.")
