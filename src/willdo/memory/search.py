"""Chooses the words to search for, and finds messages in a person's threads."""

import re
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from willdo.core.clock import SKEW
from willdo.core.values import Record
from willdo.store import full_text, messages, runs, threads
from willdo.store.database import Tx
from willdo.tools.search import terms

_WORD = re.compile(r"[^\W_]{2,60}")
STEM_CHARACTERS = 5
_MOST_WORDS = 16
_CHARACTERS_AT_EACH_END = 1_000
_EXCERPT_CHARACTERS = 400
_LEAD_CHARACTERS = 100


def search_words(text: str) -> list[str]:
    """A long request says what it wants at its start or its end, and its longer words are the rarer."""
    ends = f"{text[:_CHARACTERS_AT_EACH_END]} {text[-_CHARACTERS_AT_EACH_END:]}"
    words = [word for word in dict.fromkeys(_WORD.findall(ends.lower())) if not word.isalpha() or terms(word)]
    return sorted(words, key=len, reverse=True)[:_MOST_WORDS]


class MessageMatch(Record):
    thread_id: str
    title: str
    role: str
    text: str
    created_at: datetime


def search_messages(tx: Tx, owner: str, words: Sequence[str], run_id: str, limit: int) -> list[MessageMatch]:
    """Best first, from before this run: the message that asks for the search would match best of all."""
    message, thread = messages.table.c, threads.table.c
    is_indexed = message.role != sa.literal_column("'tool'")
    is_earlier = (message.created_at < runs.get(tx, owner, run_id).created_at) | (
        message.created_at > tx.now + SKEW
    )
    among = (message.owner == owner) & is_indexed & is_earlier & message.forgotten.is_(None)
    best = full_text.best_matches(tx, messages.table, words, among, limit)
    other = messages.table.alias().c
    in_same_thread = sa.exists().where(other.owner == owner, other.thread_id == message.thread_id)
    # A title is the thread's first words, and the reply to "forget that" often says it once more.
    title = sa.case((in_same_thread.where(other.forgotten.is_not(None)), ""), else_=thread.title).label(
        "title"
    )
    forgets = sa.type_coerce(other.tool_calls, sa.Text).like('%"name":"memory%forget"%')
    is_kept = message.seq.in_(best) & ~in_same_thread.where(other.run_id == message.run_id, forgets)
    query = sa.select(message.seq, message.thread_id, message.role, message.text, message.created_at, title)
    rows = tx.execute(query.join_from(messages.table, threads.table).where(is_kept)).all()
    return [
        MessageMatch.model_validate(row._asdict() | {"text": _excerpt(row.text, words)})
        for row in sorted(rows, key=lambda row: best.index(row.seq))
    ]


def _excerpt(text: str, words: Sequence[str]) -> str:
    found = (re.search(rf"\b{re.escape(word[:STEM_CHARACTERS])}", text, re.IGNORECASE) for word in words)
    start = next((max(hit.start() - _LEAD_CHARACTERS, 0) for hit in found if hit), 0)
    start = min(start, max(len(text) - _EXCERPT_CHARACTERS, 0))
    end = start + _EXCERPT_CHARACTERS
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
