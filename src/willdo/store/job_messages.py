"""What a person says to a job while it works."""

import sqlalchemy as sa

from willdo.store.database import Tx
from willdo.store.schema import Text, metadata, owner_column, run_column, seq_column

table = sa.Table(
    "job_messages",
    metadata,
    seq_column(),
    sa.Column("id", Text, nullable=False, unique=True),
    owner_column(),
    run_column(),
    sa.Column("text", Text, nullable=False),
    sa.Column("heard_at", Text),
    sa.Index("job_messages_by_run", "run_id", "seq"),
)


def add(tx: Tx, owner: str, run_id: str, message_id: str, text: str, heard_at: str | None = None) -> bool:
    return tx.insert_new(table, id=message_id, owner=owner, run_id=run_id, text=text, heard_at=heard_at)


def hear(tx: Tx, run_id: str, key: str) -> list[str]:
    """Hand what is unheard to the round with this key, and return all that the round has been handed."""
    tx.execute(
        table.update().where(table.c.run_id == run_id, table.c.heard_at.is_(None)).values(heard_at=key)
    )
    return heard_at(tx, run_id, key)


def has_unheard(tx: Tx, run_id: str) -> bool:
    return bool(heard_at(tx, run_id, None))


def heard_at(tx: Tx, run_id: str, key: str | None) -> list[str]:
    query = sa.select(table.c.text).where(table.c.run_id == run_id, table.c.heard_at == key)
    return list(tx.execute(query.order_by(table.c.seq)).scalars())
