"""A person's skills, with every version of their files."""

from datetime import datetime

import sqlalchemy as sa

from willdo.core.errors import NotFound
from willdo.core.values import Record
from willdo.store import topics
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, Timestamp, metadata, owner_column

CHANGED = "skills"
"""The topic that carries the id of a person whose skills changed, and the news that they are sent."""

table = sa.Table(
    "skill_versions",
    metadata,
    owner_column(primary_key=True),
    sa.Column("name", Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("note", Text, nullable=False),
    sa.Column("files", JsonText, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
)


class Version(Record):
    number: int
    note: str
    """How the version came about."""
    created_at: datetime


class StoredSkill(Version):
    name: str
    files: dict[str, str]


def add(tx: Tx, owner: str, name: str, number: int, files: dict[str, str], note: str) -> None:
    """The version with the highest number is the live one. The caller has locked the person's row."""
    tx.insert_new(table, owner=owner, name=name, number=number, note=note, files=files, created_at=tx.now)
    _publish(tx, owner)


def find(tx: Tx, owner: str, name: str, number: int | None = None) -> StoredSkill | None:
    query = table.select().where(_is(owner, name), sa.true() if number is None else table.c.number == number)
    return tx.first(StoredSkill, query.order_by(table.c.number.desc()).limit(1))


def get(tx: Tx, owner: str, name: str, number: int | None = None) -> StoredSkill:
    if stored := find(tx, owner, name, number):
        return stored
    what = "skill" if number is None else f"version {number} of"
    raise NotFound(f"There is no {what} {name[:64]!r}. See `willdo skills`.")


def live_versions(tx: Tx, owner: str) -> list[tuple[str, int, datetime]]:
    """The name, number and time of each live version, without its files."""
    latest = sa.select(table.c.name, sa.func.max(table.c.number)).where(table.c.owner == owner)
    is_latest = sa.tuple_(table.c.name, table.c.number).in_(latest.group_by(table.c.name))
    query = sa.select(table.c.name, table.c.number, table.c.created_at).where(
        table.c.owner == owner, is_latest
    )
    return [(row.name, row.number, row.created_at) for row in tx.execute(query)]


def count(tx: Tx, owner: str) -> int:
    query = sa.select(sa.func.count(table.c.name.distinct())).where(table.c.owner == owner)
    return tx.execute(query).scalar() or 0


def versions(tx: Tx, owner: str, name: str) -> list[Version]:
    query = sa.select(table.c.number, table.c.note, table.c.created_at).where(_is(owner, name))
    return tx.all(Version, query.order_by(table.c.number.desc()))


def remove(tx: Tx, owner: str, name: str) -> None:
    tx.execute(table.delete().where(_is(owner, name)))
    _publish(tx, owner)


def _publish(tx: Tx, owner: str) -> None:
    tx.publish(CHANGED, owner)
    tx.publish(topics.person(owner), CHANGED)


def _is(owner: str, name: str) -> sa.ColumnElement[bool]:
    return (table.c.owner == owner) & (table.c.name == name)
