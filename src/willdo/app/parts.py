"""The parts that every feature builds on, and the lists that features add to."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from fastapi import APIRouter, FastAPI

from willdo.agent.briefing import Section
from willdo.core.clock import Clock
from willdo.core.config import Config
from willdo.core.observing import Observers
from willdo.core.prompts import Prompts
from willdo.core.values import derived_id
from willdo.models.router import Router
from willdo.runs.driver import Worker
from willdo.runs.jobs import Jobs
from willdo.runs.kind import RunHandler
from willdo.runs.leg import RunDeps
from willdo.runs.plan_briefing import PlanBriefing
from willdo.runs.plan_runs import PlanRuns
from willdo.runs.service import Runs
from willdo.runs.turns import Turns
from willdo.server.api import create_api
from willdo.server.identity import Identities
from willdo.server.zones import ZoneListener, Zones
from willdo.store import people, thread_history
from willdo.store.connect import database_url
from willdo.store.database import Database
from willdo.store.migrate import migrate
from willdo.tools.catalogue import Catalogue
from willdo.tools.mcp.servers import McpServers
from willdo.tools.tool import FIND_TOOLS

log = logging.getLogger(__name__)


class App:
    def __init__(self, config: Config, address: str, clock: Clock) -> None:
        config.home.create()
        self.routers: list[APIRouter] = []
        self.sections: list[Section] = []
        self.zone_listeners: list[ZoneListener] = []
        """Each adds a few lines to the system message of turns and jobs."""
        self.kinds: dict[str, RunHandler] = {}
        self.observers = Observers()
        self.services: list[Callable[[], AbstractAsyncContextManager[object]]] = []
        """Entered in order before any run is driven, and left after the last has stopped."""
        self.loops: list[Callable[[], Awaitable[None]]] = []
        """Work that goes on for as long as the server does."""

        self.config = config
        self.home = config.home
        self.address = (config.settings.server.public_url or address).rstrip("/")
        self.db = Database(database_url(config), clock)
        self.prompts = Prompts(self.home.prompts)
        self.router = Router(config)
        self.catalogue = Catalogue(
            config, lambda owner, thread: self.db.read(thread_history.tools_used, owner, thread, FIND_TOOLS)
        )
        self.mcp = McpServers(config, base_url=self.address)
        means = RunDeps(
            self.db, config, self.prompts, self.router, self.catalogue, self.kinds, self.observers
        )
        self.runs = Runs(means, Worker(means, self._node_id()))
        self.jobs = Jobs(self.db, config, self.sections)
        self.turns = Turns(self.db, config, self.catalogue, self.jobs, self.sections)
        self.zones = Zones(config, self.zone_listeners)
        self.plans = PlanRuns(self.catalogue, self.router, PlanBriefing(self.db, config, self.sections))

    def api(self) -> FastAPI:
        return create_api(
            self.routers, self.config.settings.server, Identities(self.db, self.home.owner_token())
        )

    def _node_id(self) -> str:
        """The same after a restart, so that DBOS recovers this node's workflows."""
        return "local" if self.db.is_sqlite else derived_id(socket.gethostname(), str(self.home.folder))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as exits:
            exits.callback(self.db.close)
            migrate(self.db.engine, self.home.backups)
            await self.db.write(people.add, people.OWNER, people.OWNER, admin=True)
            exits.push_async_callback(self.router.aclose)
            exits.callback(self.catalogue.close)
            exits.push_async_callback(self.mcp.stop)
            await self.mcp.start()
            for service in self.services:
                await exits.enter_async_context(service())
            await exits.enter_async_context(self.runs.driver.driving())
            loops = [asyncio.create_task(_keep_going(loop)) for loop in self.loops]
            try:
                yield
            finally:
                for loop in loops:
                    loop.cancel()
                await asyncio.gather(*loops, return_exceptions=True)


async def _keep_going(loop: Callable[[], Awaitable[None]]) -> None:
    """A fault in one pass, such as a database outage, must not end a ticker for good."""
    while True:
        try:
            return await loop()
        except Exception:
            log.exception("Background work failed, and starts again in a moment.")
            await asyncio.sleep(2)
