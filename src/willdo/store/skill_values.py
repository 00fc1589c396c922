"""The small store that each skill has to itself. It lasts through the skill's versions."""

import sqlalchemy as sa

from willdo.core.errors import TooLarge
from willdo.store.database import Tx
from willdo.store.schema import Text, metadata, owner_column

CHARACTERS = 1_000_000
KEYS = 1_000
KEY_CHARACTERS = 200

table = sa.Table(
    "skill_values",
    metadata,
    owner_column(primary_key=True),
    sa.Column("skill", Text, primary_key=True),
    sa.Column("key", Text, primary_key=True),
    sa.Column("value", Text, nullable=False),
)


def get(tx: Tx, owner: str, skill: str, key: str) -> str | None:
    return tx.execute(sa.select(table.c.value).where(_of(owner, skill), table.c.key == key)).scalar()


def put(tx: Tx, owner: str, skill: str, key: str, value: str | None) -> None:
    """`None` removes the key."""
    if value is None:
        tx.execute(table.delete().where(_of(owner, skill), table.c.key == key))
        return
    others = sa.select(sa.func.length(table.c.value)).where(_of(owner, skill), table.c.key != key)
    sizes = tx.execute(others).scalars().all()
    if len(sizes) >= KEYS or len(key) > KEY_CHARACTERS or sum(sizes) + len(value) > CHARACTERS:
        raise TooLarge(
            f"A skill can keep {CHARACTERS:,} characters, under {KEYS:,} keys "
            f"of up to {KEY_CHARACTERS} characters. Save None to free a key."
        )
    tx.put(table, ("owner", "skill", "key"), owner=owner, skill=skill, key=key, value=value)


def has_any(tx: Tx, owner: str, skill: str) -> bool:
    return tx.execute(sa.select(table.c.key).where(_of(owner, skill)).limit(1)).first() is not None


def clear(tx: Tx, owner: str, skill: str) -> None:
    tx.execute(table.delete().where(_of(owner, skill)))


def _of(owner: str, skill: str) -> sa.ColumnElement[bool]:
    return (table.c.owner == owner) & (table.c.skill == skill)
