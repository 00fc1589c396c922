"""The whole server in the test's own process, so that a test can give it tools and a clock."""

import json
from contextlib import AsyncExitStack
from datetime import timedelta

from tests.support.client import Client
from willdo.app import App
from willdo.app.serve import address_of, bind, listening
from willdo.core.clock import wall_clock
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.tools.tool import Tool


class Willdo(Client):
    def __init__(self, folder, environment):
        self.home = Home(folder)
        self.home.create()
        super().__init__(None, self.home.owner_token())
        self.environment = {"WILLDO_DESKTOP_NOTIFICATIONS": "false"} | environment
        self.ahead = timedelta()
        """How far its clock is ahead of the real one."""
        self.app = None
        self._tools = []
        self._port = 0
        self._exits = AsyncExitStack()

    def clock(self):
        return wall_clock() + self.ahead

    async def start(self):
        listener = self._exits.enter_context(bind("127.0.0.1", self._port))
        self.url, self._port = address_of(listener), listener.getsockname()[1]
        self.app = App(Config(self.home, self.environment), self.url, self.clock)
        self.app.catalogue.register(*self._tools)
        await self._exits.enter_async_context(listening(self.app, listener))
        return self

    async def stop(self):
        await self._exits.aclose()

    async def restart(self):
        await self.stop()
        await self.start()

    def configure(self, changes):
        Config(self.home, {}).update(changes)

    def add_servers(self, **servers):
        self.home.mcp.write_text(json.dumps({"mcpServers": servers}))

    def add_tool(self, name, handler=None, parameters=None, **traits):
        """Returns the list of arguments that it is called with. By default it asks, and echoes them."""
        made = []

        async def handle(args, context):
            made.append(args)
            return await handler(args, context) if handler else args

        self._tools.append(
            Tool(name, f"The {name} tool.", parameters or {"type": "object"}, handle, **traits)
        )
        if self.app:
            self.app.catalogue.register(self._tools[-1])
        return made
