"""Whether the server is up, and what it is."""

from typing import Literal

from fastapi import APIRouter

from willdo import __version__
from willdo.core.config import Config
from willdo.core.values import Record
from willdo.models.router import Router
from willdo.server.identity import Me
from willdo.store import notices, questions
from willdo.store.database import Database


class Health(Record):
    status: Literal["ok"] = "ok"


class Status(Record):
    version: str
    has_model: bool
    open_questions: int
    unread_notices: int
    config_problem: str | None
    """Why `config.toml` as it is now is not in force. For admins."""


def routes(db: Database, config: Config, models: Router) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.head("/health", include_in_schema=False)
    @router.get("/health")
    async def health() -> Health:
        return Health()

    @router.get("/api/status")
    async def status(me: Me) -> Status:
        return Status(
            version=__version__,
            has_model=models.configured,
            open_questions=await db.read(questions.count_open, me.id),
            unread_notices=await db.read(notices.count_unread, me.id),
            config_problem=config.problem if me.admin else None,
        )

    return router
