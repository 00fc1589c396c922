"""Conversations. A client picks the id, so ids are unique only within one person's threads."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from willdo.core.errors import NotFound
from willdo.core.values import JsonObject, Record
from willdo.store import topics
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Serial, Text, Timestamp, metadata, owner_column

table = sa.Table(
    "threads",
    metadata,
    owner_column(primary_key=True),
    sa.Column("id", Text, primary_key=True),
    sa.Column("title", Text, nullable=False),
    sa.Column("state", JsonText),
    sa.Column("summary", Text, nullable=False),
    sa.Column("summary_through", Serial, nullable=False),
    sa.Column("last_message", Serial, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("updated_at", Timestamp, nullable=False),
    sa.Index("threads_by_recency", "owner", "last_message"),
)
_IS = (table.c.owner == sa.bindparam("person")) & (table.c.id == sa.bindparam("thread"))
_ONE = table.select().where(_IS)
_CHANGE = table.update().where(_IS)


class Thread(Record):
    id: str
    title: str
    state: JsonObject | None = None
    """The shared state that its client was last given."""
    summary: str = ""
    summary_through: int = 0
    """The last message that the summary stands for."""
    last_message: int = 0
    created_at: datetime
    updated_at: datetime


def find(tx: Tx, owner: str, thread_id: str) -> Thread | None:
    return tx.first(Thread, _ONE, {"person": owner, "thread": thread_id})


def get(tx: Tx, owner: str, thread_id: str) -> Thread:
    if thread := find(tx, owner, thread_id):
        return thread
    raise NotFound("There is no such thread. It may have been deleted.")


def add(tx: Tx, owner: str, thread_id: str, title: str, state: JsonObject | None = None) -> Thread:
    thread = Thread(id=thread_id, title=title, state=state, created_at=tx.now, updated_at=tx.now)
    tx.insert_new(table, owner=owner, **dict(thread))
    return thread


def change(tx: Tx, /, owner: str, thread_id: str, **values: Any) -> bool:
    return tx.execute(_CHANGE, {"person": owner, "thread": thread_id, **values}).rowcount > 0


def remove(tx: Tx, owner: str, thread_id: str) -> None:
    tx.execute(table.delete().where(_IS), {"person": owner, "thread": thread_id})
    tx.publish(topics.person(owner), topics.ChangeKind.THREADS)
