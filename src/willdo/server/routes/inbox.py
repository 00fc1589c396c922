"""The inbox."""

from fastapi import APIRouter
from pydantic import Field

from willdo.server.identity import Me
from willdo.server.params import Body, Part
from willdo.store import notices
from willdo.store.database import Database
from willdo.store.notices import Notice
from willdo.store.paging import Page


class Seen(Body):
    ids: list[str] | None = Field(default=None, max_length=10_000)
    """All of them when left out."""


def routes(db: Database) -> APIRouter:
    router = APIRouter(prefix="/api/inbox", tags=["inbox"])

    @router.get("")
    async def list_notices(me: Me, part: Part, unread: bool = False) -> Page[Notice]:
        return await db.read(notices.listed, me.id, part, unread)

    @router.post("/read", status_code=204)
    async def mark_read(me: Me, seen: Seen) -> None:
        await db.write(notices.mark_read, me.id, seen.ids)

    return router
