"""What still holds the words of a memory or a thread, and erasing those things that have no other route."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter

from willdo.core.errors import InvalidInput, NotFound
from willdo.memory.traces import Trace, note_id, traces_of_memory, traces_of_thread, truncate_wal
from willdo.runs.service import Runs
from willdo.server.identity import Me
from willdo.store import notices, people, runs
from willdo.store.database import Tx
from willdo.store.paging import Page


def routes(service: Runs) -> APIRouter:
    router, db = APIRouter(prefix="/api", tags=["memory"]), service.db

    async def erase(remove: Callable[[Tx, str, str], None], owner: str, which: str) -> None:
        await db.write(remove, owner, which)
        await asyncio.to_thread(truncate_wal, db)

    def remove_run(tx: Tx, owner: str, run_id: str) -> None:
        if not runs.get(tx, owner, run_id, lock=True).finished_at:
            service.cancel_in(tx, owner, run_id)
        runs.remove(tx, owner, run_id)
        notices.remove(tx, owner, run_id=run_id)

    @router.get("/traces")
    async def list_traces(me: Me, memory: str = "", thread: str = "") -> Page[Trace]:
        """What would still hold the words of one memory or thread, by its id. Ask before erasing that."""
        if bool(memory) == bool(thread):
            raise InvalidInput("Give either `memory` or `thread`, with its id.")
        return Page(
            items=await db.read(traces_of_memory if memory else traces_of_thread, me.id, memory or thread)
        )

    @router.delete("/runs/{run_id}", status_code=204)
    async def erase_run(me: Me, run_id: str) -> None:
        """With its calls and its notice. One that has not ended is cancelled."""
        await erase(remove_run, me.id, run_id)

    @router.delete("/inbox/{notice_id}", status_code=204)
    async def erase_notice(me: Me, notice_id: str) -> None:
        await erase(_remove_notice, me.id, notice_id)

    @router.delete("/notes/{trace_id}", status_code=204)
    async def erase_note(me: Me, trace_id: str) -> None:
        await erase(_remove_note, me.id, trace_id)

    return router


def _remove_notice(tx: Tx, owner: str, notice_id: str) -> None:
    if not notices.remove(tx, owner, id=notice_id):
        raise NotFound(f"There is no notice {notice_id[:40]!r}. See `willdo inbox`.")


def _remove_note(tx: Tx, owner: str, trace_id: str) -> None:
    notes = people.get(tx, owner, lock=True).notes
    if (kept := [note for note in notes if note_id(note) != trace_id]) == notes:
        raise NotFound("There is no such note. See `willdo notes`.")
    people.change(tx, owner, notes=kept)
