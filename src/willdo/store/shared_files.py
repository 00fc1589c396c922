"""The settings files that all nodes have in common."""

import sqlalchemy as sa

from willdo.store.database import Tx
from willdo.store.schema import Text, metadata

CHANGED = "shared_files"

table = sa.Table(
    "shared_files",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("text", Text, nullable=False),
)


def texts(tx: Tx) -> dict[str, str]:
    return {row.name: row.text for row in tx.execute(table.select())}


def put(tx: Tx, name: str, text: str) -> None:
    tx.put(table, ("name",), name=name, text=text)
    tx.publish(CHANGED)
