"""The updates that have been taken in from Telegram, which sends each again until it is confirmed."""

from datetime import timedelta

import sqlalchemy as sa

from willdo.store.database import Tx
from willdo.store.schema import Text, Timestamp, metadata

# Telegram keeps an update for a day. A highest id would not do: after a quiet week ids start anywhere.
_KEPT = timedelta(days=3)

table = sa.Table(
    "telegram_updates",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Index("telegram_updates_by_age", "created_at"),
)


def add(tx: Tx, update_id: str) -> bool:
    """Returns False if the update has been received before."""
    tx.execute(table.delete().where(table.c.created_at < tx.now - _KEPT))
    return tx.insert_new(table, id=update_id, created_at=tx.now)


def has(tx: Tx, update_id: str) -> bool:
    return tx.execute(sa.select(table.c.id).where(table.c.id == update_id)).first() is not None
