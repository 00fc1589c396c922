"""Holds an endpoint's slots across nodes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from willdo.core.values import new_id
from willdo.models.router import ASSUMED_SLOTS
from willdo.store import slot_tickets
from willdo.store.database import Database

# A dead node's slot is freed without a signal.
_LOOK_AGAIN_SECONDS = 5


@asynccontextmanager
async def shared_slot(
    db: Database, node: str, endpoint: str, slots: int, urgent: bool
) -> AsyncIterator[None]:
    """An endpoint with no stated limit, and a node's own embedded engine, need no sharing."""
    if slots >= ASSUMED_SLOTS or not endpoint.startswith("http"):
        yield
        return
    ticket, freed = new_id(), asyncio.Event()
    asking: asyncio.Future[bool] | None = None
    try:
        with db.bus.listening(slot_tickets.FREED, lambda _: freed.set()):
            while True:
                freed.clear()
                asking = asyncio.ensure_future(
                    db.write_retrying(slot_tickets.try_to_hold, ticket, node, endpoint, slots, urgent)
                )
                if await asyncio.shield(asking):
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(freed.wait(), _LOOK_AGAIN_SECONDS)
        yield
    finally:
        await asyncio.shield(_give_back(db, ticket, asking))


async def _give_back(db: Database, ticket: str, asking: asyncio.Future[bool] | None) -> None:
    """After any request still under way, which would otherwise leave a ticket that nobody returns."""
    if asking:
        await asyncio.wait([asking])
    await db.write_retrying(slot_tickets.give_back, ticket)
