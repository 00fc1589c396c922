"""Removes what a forgotten memory leaves behind."""

import json
import logging
from contextlib import closing
from typing import Any

import sqlalchemy as sa

from willdo.core.messages import Role
from willdo.memory.traces import messages_holding
from willdo.store import calls, memos, messages, questions
from willdo.store.database import Database, Tx
from willdo.store.memories import Memory

log = logging.getLogger(__name__)

FORGOTTEN = "[forgotten]"


def erase_copies(tx: Tx, owner: str, memory: Memory) -> None:
    """The memory tools take and give a memory as a `text` field, so that is how each copy is written."""
    call, question, said, memo = calls.table.c, questions.table.c, messages.table.c, memos.table.c
    places = [
        (call.args, call.tool.startswith("memory")),
        (call.result, call.tool.startswith("memory")),
        (question.args, question.tool.startswith("memory")),
        (question.answer, question.tool.startswith("memory")),
        (said.tool_calls, _raw(said.tool_calls).contains('"name":"memory')),
        (memo.value, _raw(memo.value).contains('"name":"memory')),
    ]
    quoted = json.dumps(memory.text, ensure_ascii=False)
    for column, is_of_memory in places:
        _blank(tx, owner, column, is_of_memory, f'"text":{quoted}')
    shown = f'"text": {quoted}'
    _blank(tx, owner, said.text, (said.role == Role.TOOL) & said.text.contains(memory.id), shown)


def hide_from_search(tx: Tx, owner: str, memory: Memory) -> None:
    """The messages stay in their threads, which are the person's to delete."""
    holding = messages.table.c.seq.in_(messages_holding(tx, owner, memory.text))
    tx.execute(messages.table.update().where(holding).values(forgotten=True))


def empty_log(db: Database) -> None:
    """SQLite's write-ahead log holds the old pages until it is cut back. This blocks."""
    if db.is_sqlite:
        with closing(db.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if any(was_busy for was_busy, *_ in cursor.fetchall()):
                log.warning("The database's log is in use, and holds what was erased until it is reused.")


def _blank(tx: Tx, owner: str, column: sa.Column[Any], where: sa.ColumnElement[bool], copy: str) -> None:
    written = copy.encode(errors="replace").decode()
    blanked = sa.func.replace(_raw(column), written, f'"text":"{FORGOTTEN}"', type_=sa.Text)
    rows = column.table.update().where(column.table.c.owner == owner, where, blanked != _raw(column))
    tx.execute(rows.values({column: blanked}))


def _raw(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    return sa.type_coerce(column, sa.Text)
