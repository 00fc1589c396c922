"""The nodes that are alive. Time is the database's, so that nodes' clocks need not agree. Postgres only."""

from datetime import timedelta

import sqlalchemy as sa

from willdo.store import topics
from willdo.store.database import Tx
from willdo.store.schema import Text, Timestamp, metadata

table = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("seen_at", Timestamp, nullable=False),
)
DEAD_AFTER = timedelta(seconds=15)
NOW = sa.func.timezone("UTC", sa.func.now(), type_=sa.DateTime)


def beat(tx: Tx, node: str) -> bool:
    """Record a heartbeat. Returns False if the node had been given up, and has now joined again."""
    if tx.execute(table.update().where(table.c.id == node).values(seen_at=NOW)).rowcount:
        return True
    tx.execute(table.insert().values(id=node, seen_at=NOW))
    return False


def remove_silent(tx: Tx, silent_for: timedelta) -> None:
    if tx.execute(table.delete().where(table.c.seen_at < NOW - silent_for)).rowcount:
        tx.publish(topics.NODE_GONE)


def living(tx: Tx) -> set[str]:
    return set(tx.execute(sa.select(table.c.id)).scalars())


def leave(tx: Tx, node: str) -> None:
    tx.execute(table.delete().where(table.c.id == node))
    tx.publish(topics.NODE_GONE)
