"""Named leases. One node holds each at a time, for as long as it keeps renewing it."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from willdo.core.values import JsonObject
from willdo.store.database import Database, StoreDown, Tx
from willdo.store.schema import Document, Moment, Words, metadata

TERM = timedelta(seconds=21)

table = sa.Table(
    "leases",
    metadata,
    sa.Column("name", Words, primary_key=True),
    sa.Column("node", Words, nullable=False),
    sa.Column("until", Moment, nullable=False),
    sa.Column("note", Document),
)


async def while_holding(
    db: Database, name: str, node: str, work: Callable[[], Coroutine[Any, Any, None]], term: timedelta = TERM
) -> None:
    """Wait for the lease, then do the work until it ends or the lease is lost.

    A node that froze goes on for a moment after it wakes, so the work must be harmless done twice.
    """
    pause = term.total_seconds() / 3
    while not await db.write(take, name, node, term):
        await asyncio.sleep(pause)
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=pause))[0]:
            if not await db.write(take, name, node, term):
                return
        working.result()
    finally:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        with suppress(StoreDown):
            await db.write(release, name, node)


def take(tx: Tx, name: str, node: str, term: timedelta = TERM) -> bool:
    """Take or renew it. False while another node holds it."""
    held = {"node": node, "until": tx.now + term}
    is_free = (table.c.node == node) | (table.c.until <= tx.now)
    upsert = tx.insert(table).on_conflict_do_update(index_elements=["name"], set_=held, where=is_free)
    return tx.execute(upsert.returning(table.c.name), {"name": name, **held}).first() is not None


def release(tx: Tx, name: str, node: str) -> None:
    tx.execute(table.delete().where(table.c.name == name, table.c.node == node))


def leave_note(tx: Tx, name: str, node: str, note: JsonObject) -> None:
    """What the holder wants every node to know of its work."""
    tx.execute(table.update().where(table.c.name == name, table.c.node == node).values(note=note))


def note_on(tx: Tx, name: str) -> JsonObject:
    return (
        tx.execute(sa.select(table.c.note).where(table.c.name == name, table.c.until > tx.now)).scalar() or {}
    )
