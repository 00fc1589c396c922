"""Saves, finds, corrects and forgets a person's memories."""

import asyncio

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.values import Json
from willdo.memory.erasing import empty_log, erase_copies, hide_from_search
from willdo.memory.words import search_words
from willdo.store import full_text, memories, revisions
from willdo.store.database import Database, Tx
from willdo.store.memories import Memory
from willdo.store.revisions import Author, Undoable, quoted

MEMORY_CHARACTERS = 1_000


class UndoableMemories(Undoable):
    """A state is a memory's text. No sentence quotes it, since forgetting must leave no copy."""

    kind = "memory"

    def read(self, tx: Tx, owner: str, name: str) -> Json:
        memory = memories.find(tx, owner, name)
        return memory and memory.text

    def label(self, name: str, state: Json) -> str:
        return f"the memory {quoted(name)}"

    def removal(self, name: str, before: Json, after: Json) -> str:
        what = self.label(name, before)
        return f"Erased {what} for good." if after is None else f"Replaced the wording of {what}."

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        if state is None:
            memories.remove(tx, owner, name)
            full_text.purge(tx, memories.table)
        else:
            memories.change(tx, owner, name, state)


async def save(db: Database, owner: str, text: str, author: Author | None = None) -> Memory:
    def add(tx: Tx) -> Memory:
        known, memory = memories.saying(tx, owner, text), memories.add(tx, owner, text)
        if author:
            revisions.record(tx, author, UndoableMemories(), memory.id, known and known.text, memory.text)
        return memory

    _check(text)
    return await db.write(add)


async def search(db: Database, owner: str, query: str, limit: int) -> list[Memory]:
    words = search_words(query)
    if not words or not await db.read(memories.has_any, owner):
        return []  # Every turn asks, and many people keep none.
    return await db.read(memories.matching, owner, words, limit)


async def correct(
    db: Database, owner: str, memory_id: str, text: str, author: Author | None = None
) -> Memory:
    """The earlier wording is forgotten. If a run is the author, one copy is kept for undoing that run."""

    def reword(tx: Tx) -> Memory:
        old, new = memories.get(tx, owner, memory_id), memories.change(tx, owner, memory_id, text)
        if old.text != new.text:
            _leave_no_trace(tx, owner, old)
        if author:
            revisions.record(tx, author, UndoableMemories(), memory_id, old.text, new.text)
        elif old.text != new.text:
            revisions.erase(tx, owner, UndoableMemories(), memory_id, old.text)
        return new

    _check(text)
    memory = await db.write(reword)
    await asyncio.to_thread(empty_log, db)
    return memory


async def forget(db: Database, owner: str, memory_id: str, author: Author | None = None) -> None:
    def remove(tx: Tx) -> None:
        memory = memories.get(tx, owner, memory_id)
        hide_from_search(tx, owner, memory)
        memories.remove(tx, owner, memory_id)
        _leave_no_trace(tx, owner, memory)
        if author:
            revisions.record(tx, author, UndoableMemories(), memory_id, memory.text, None)
        revisions.erase(tx, owner, UndoableMemories(), memory_id, memory.text)

    await db.write(remove)
    await asyncio.to_thread(empty_log, db)


def _leave_no_trace(tx: Tx, owner: str, memory: Memory) -> None:
    erase_copies(tx, owner, memory)
    full_text.purge(tx, memories.table)


def _check(text: str) -> None:
    if not text.strip():
        raise InvalidInput("The memory is empty. Say what to remember.")
    if len(text) > MEMORY_CHARACTERS:
        raise TooLarge(f"A memory can have {MEMORY_CHARACTERS:,} characters. Save it as several facts.")
