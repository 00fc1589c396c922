"""Saves, finds, corrects and forgets a person's memories."""

import asyncio

from willdo.core.errors import InvalidInput, TooLarge
from willdo.memory.erasing import empty_log, erase_copies
from willdo.memory.words import search_words
from willdo.store import full_text, memories
from willdo.store.database import Database, Tx
from willdo.store.memories import Memory

MEMORY_CHARACTERS = 1_000


async def save(db: Database, owner: str, text: str) -> Memory:
    _check(text)
    return await db.write(memories.add, owner, text)


async def search(db: Database, owner: str, query: str, limit: int) -> list[Memory]:
    words = search_words(query)
    if not words or not await db.glance(memories.has_any, owner):
        return []  # Every turn asks, and many people keep none.
    return await db.read(memories.matching, owner, words, limit)


async def correct(db: Database, owner: str, memory_id: str, text: str) -> Memory:
    """The earlier wording is forgotten."""

    def reword(tx: Tx) -> Memory:
        old, new = memories.get(tx, owner, memory_id), memories.change(tx, owner, memory_id, text)
        if old.text != new.text:
            _leave_no_trace(tx, owner, old)
        return new

    _check(text)
    memory = await db.write(reword)
    await asyncio.to_thread(empty_log, db)
    return memory


async def forget(db: Database, owner: str, memory_id: str) -> None:
    def remove(tx: Tx) -> None:
        memory = memories.get(tx, owner, memory_id)
        memories.remove(tx, owner, memory_id)
        _leave_no_trace(tx, owner, memory)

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
