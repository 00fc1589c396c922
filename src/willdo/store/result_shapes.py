"""What each tool's results have been like, for each person apart."""

import sqlalchemy as sa

from willdo.core.values import JsonObject
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, metadata, owner_column

table = sa.Table(
    "result_shapes",
    metadata,
    owner_column(primary_key=True),
    sa.Column("tool", Text, primary_key=True),
    sa.Column("shape", JsonText, nullable=False),
)
_OF_PERSON = table.select().where(table.c.owner == sa.bindparam("person"))


def of_person(tx: Tx, owner: str) -> dict[str, JsonObject]:
    return {row.tool: row.shape for row in tx.execute(_OF_PERSON, {"person": owner})}


def put(tx: Tx, owner: str, tool: str, shape: JsonObject) -> None:
    tx.put(table, ("owner", "tool"), owner=owner, tool=tool, shape=shape)
