"""What a load balancer and a monitor ask."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Response

from willdo.server.identity import Admin, Me
from willdo.server.routes.status import Health
from willdo.store import leases
from willdo.store.database import Database


def routes(db: Database, metrics: Callable[[], Awaitable[bytes]]) -> APIRouter:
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
