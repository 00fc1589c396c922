"""Named leases. One node holds each at a time, for as long as it keeps renewing it."""

from datetime import timedelta

import sqlalchemy as sa

from willdo.core.clock import SKEW
from willdo.core.values import JsonObject
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, Timestamp, metadata

TERM = timedelta(seconds=21)

table = sa.Table(
    "leases",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("node", Text, nullable=False),
    sa.Column("until", Timestamp, nullable=False),
    sa.Column("note", JsonText),
)


def take(tx: Tx, name: str, node: str, term: timedelta = TERM) -> bool:
    """Take or renew a lease. Returns False while another node holds it."""
    held = {"node": node, "until": tx.now + term}
    is_free = (table.c.node == node) | (table.c.until <= tx.now) | (table.c.until > tx.now + term + SKEW)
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
