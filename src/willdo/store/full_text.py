"""Search by words, on each database's own index of a table's `text`. The migrations keep those indexes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from willdo.store.database import Tx

_HITS_PER_WORD = 100
_ENGLISH = sa.text("'english'::regconfig")
# Postgres refuses to index a very long text. This must read as the index does, or the index is not used.
_INDEXED_CHARACTERS = sa.text("100000")


def best_matches(
    tx: Tx, table: sa.Table, words: Sequence[str], among: sa.ColumnElement[bool], limit: int
) -> list[int]:
    """The `seq` of rows, best first: more of the words, rarer words, then newer.

    Each word brings its newest hits alone, so ranking costs the same however many rows there are.
    A search for all the words together finds the old row whose every word is common.
    """
    scores: dict[int, float] = defaultdict(float)
    searches = [[word] for word in words] + ([list(words)] if len(words) > 1 else [])
    for search in searches:
        hits = tx.execute(_holding(tx, table, search).where(among).limit(_HITS_PER_WORD)).scalars().all()
        for seq in hits:
            scores[seq] += len(search) * math.log(1 + _HITS_PER_WORD / len(hits))
    return sorted(scores, key=lambda seq: (scores[seq], seq), reverse=True)[:limit]


def purge(tx: Tx, table: sa.Table) -> None:
    """FTS5 only marks a row as deleted, and keeps its words until it merges."""
    if tx.connection.dialect.name == "sqlite":
        index = f"{table.name}_index"
        tx.execute(sa.text(f"INSERT INTO {index}({index}) VALUES ('optimize')"))


def _holding(tx: Tx, table: sa.Table, words: Sequence[str]) -> sa.Select[Any]:
    query = sa.select(table.c.seq)
    if tx.connection.dialect.name != "sqlite":
        vector = sa.func.to_tsvector(_ENGLISH, sa.func.left(table.c.text, _INDEXED_CHARACTERS))
        wanted = sa.func.plainto_tsquery(_ENGLISH, " ".join(words))
        return query.where(vector.bool_op("@@")(wanted)).order_by(table.c.seq.desc())
    index = sa.table(f"{table.name}_index", sa.column("rowid"), sa.column("text"))
    phrases = " ".join('"' + word.replace('"', '""') + '"' for word in words)
    joined = query.select_from(index.join(table, index.c.rowid == table.c.seq))
    return joined.where(index.c.text.match(phrases)).order_by(index.c.rowid.desc())
