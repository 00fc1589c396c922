"""What a run must get again when it is replayed: model replies, and other values that could change."""

import sqlalchemy as sa

from willdo.core.values import Json
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, metadata, owner_column, run_column

table = sa.Table(
    "memos",
    metadata,
    run_column(primary_key=True),
    sa.Column("key", Text, primary_key=True),
    owner_column(),
    sa.Column("value", JsonText),
)
_FORGET = table.delete().where(table.c.run_id == sa.bindparam("run"))


def add(tx: Tx, owner: str, run_id: str, key: str, value: Json) -> bool:
    return tx.insert_new(table, run_id=run_id, key=key, owner=owner, value=value)


def of_run(tx: Tx, run_id: str) -> dict[str, Json]:
    return {row.key: row.value for row in tx.execute(table.select().where(table.c.run_id == run_id))}


def forget(tx: Tx, run_id: str) -> None:
    tx.execute(_FORGET, {"run": run_id})
