"""Finds what was said in a person's threads."""

import re
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from willdo.core.clock import SKEW
from willdo.core.values import Record
from willdo.store import full_text, messages, runs, threads
from willdo.store.database import Tx

_EXCERPT_CHARACTERS = 400
_LEAD_CHARACTERS = 100
_STEM_CHARACTERS = 5


class Passage(Record):
    thread_id: str
    title: str
    role: str
    text: str
    created_at: datetime


def passages(tx: Tx, owner: str, words: Sequence[str], run_id: str, limit: int) -> list[Passage]:
    """Best first, from before this run: the message that asks for the search would match best of all."""
    said, thread = messages.table.c, threads.table.c
    is_indexed = said.role != sa.literal_column("'tool'")
    is_earlier = (said.created_at < runs.get(tx, owner, run_id).created_at) | (
        said.created_at > tx.now + SKEW
    )
    among = (said.owner == owner) & is_indexed & is_earlier
    best = full_text.best_matches(tx, messages.table, words, among, limit)
    query = sa.select(said.seq, said.thread_id, said.role, said.text, said.created_at, thread.title)
    rows = tx.execute(query.join_from(messages.table, threads.table).where(said.seq.in_(best))).all()
    return [
        Passage.model_validate(row._asdict() | {"text": _around(row.text, words)})
        for row in sorted(rows, key=lambda row: best.index(row.seq))
    ]


def _around(text: str, words: Sequence[str]) -> str:
    found = (re.search(rf"\b{re.escape(word[:_STEM_CHARACTERS])}", text, re.IGNORECASE) for word in words)
    start = next((max(hit.start() - _LEAD_CHARACTERS, 0) for hit in found if hit), 0)
    start = min(start, max(len(text) - _EXCERPT_CHARACTERS, 0))
    end = start + _EXCERPT_CHARACTERS
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
