"""Whether the server is up and ready, what it is, and its metrics."""

from collections.abc import Awaitable, Callable
from typing import Literal

from fastapi import APIRouter, Response

from willdo import __version__
from willdo.core.config import Config
from willdo.core.values import Record
from willdo.models.router import Router
from willdo.server.dependencies import Admin, Me
from willdo.store import leases, notices, questions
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


def status_routes(db: Database, config: Config, models: Router) -> APIRouter:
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


def probe_routes(db: Database, metrics: Callable[[], Awaitable[bytes]]) -> APIRouter:
    router = APIRouter(tags=["status"])

    @router.get("/ready")
    async def ready(me: Me) -> Health:
        """503 while the database cannot be reached or written."""
        await db.write(leases.take, "ready", "any")
        return Health()

    @router.get("/metrics", response_class=Response)
    async def show_metrics(me: Admin) -> Response:
        return Response(await metrics(), media_type="text/plain; version=0.0.4")

    return router
