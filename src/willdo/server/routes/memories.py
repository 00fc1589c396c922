"""What willdo remembers of a person: see, edit, forget and export."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from willdo.core.values import JsonObject, Record
from willdo.memory import facts
from willdo.server.identity import Me
from willdo.server.params import Body, Part
from willdo.store import memories, people
from willdo.store.database import Database, Tx
from willdo.store.memories import Memory
from willdo.store.paging import Page


class Wording(Body):
    text: str


class Remembered(Record):
    preferences: JsonObject
    notes: list[str]
    memories: list[Memory]


def routes(db: Database) -> APIRouter:
    router = APIRouter(prefix="/api/memories", tags=["memory"])

    @router.get("")
    async def list_memories(
        me: Me, part: Part, query: Annotated[str, Query(max_length=2_000)] = ""
    ) -> Page[Memory]:
        """Newest first. With a query, one page of the best matches."""
        if query.strip():
            return Page(items=await facts.search(db, me.id, query, part.limit))
        return await db.read(memories.listed, me.id, part)

    @router.post("", status_code=201)
    async def save_memory(me: Me, wording: Wording) -> Memory:
        return await facts.save(db, me.id, wording.text)

    @router.get("/export")
    async def export_memories(me: Me, response: Response) -> Remembered:
        response.headers["Content-Disposition"] = 'attachment; filename="willdo-memory.json"'
        return await db.read(_remembered, me.id)

    @router.patch("/{memory_id}")
    async def correct_memory(me: Me, memory_id: str, wording: Wording) -> Memory:
        return await facts.correct(db, me.id, memory_id, wording.text)

    @router.delete("/{memory_id}", status_code=204)
    async def forget_memory(me: Me, memory_id: str) -> None:
        await facts.forget(db, me.id, memory_id)

    return router


def _remembered(tx: Tx, owner: str) -> Remembered:
    person = people.get(tx, owner)
    kept = memories.everything(tx, owner)
    return Remembered(preferences=person.preferences, notes=person.notes, memories=kept)
