"""What the tests of tools share: a catalogue over MCP servers, and a person who answers."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tests.support.real_servers import LAB
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.tools.catalogue import Catalogue
from willdo.tools.mcp.servers import McpServers
from willdo.tools.schemas import parse_form_answer
from willdo.tools.tool import Audience, RunContext, Tool


@dataclass
class Person:
    answers: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    results: dict = field(default_factory=dict)

    async def ask_and_hold(self, key, ask):
        self.asked.append((key, ask))
        return (
            parse_form_answer(ask.form, self.answers.pop(0)) if self.answers else await asyncio.Event().wait()
        )

    async def stored_result(self, call_id):
        return self.results[call_id]


class Bench:
    def __init__(self, folder, environment=None):
        self.home = Home(folder)
        self.config = Config(self.home, environment={})
        self.servers = McpServers(self.config, environment=environment or {})
        self.catalogue = Catalogue(self.config)
        self.catalogue.add_source(self.servers)
        self.toolbox = self.catalogue.toolbox("owner", Audience.CHAT)

    async def call(self, name, person=None, /, **args):
        return await (await self.toolbox.find(name)).handler(args, context(person))

    def status(self, name):
        return next(server for server in self.servers.status() if server.name == name)


@asynccontextmanager
async def running(folder, environment=None, **entries):
    bench = Bench(folder, environment)
    bench.home.mcp.write_text(json.dumps({"mcpServers": entries}))
    await bench.servers.start()
    try:
        yield bench
    finally:
        await bench.servers.stop()


def bare_server(*options):
    return {"command": sys.executable, "args": ["-S", str(LAB.with_name("bare.py")), *map(str, options)]}


def context(person=None, owner="owner", key="step"):
    unused = dict.fromkeys(["model", "tools", "prompts", "emit", "answers"])
    zone, now = ZoneInfo("Pacific/Auckland"), datetime(2027, 1, 15, 20, tzinfo=UTC)
    return RunContext(
        owner, "run", key, Audience.CHAT, zone, lambda: now, caller=person or Person(), **unused
    )


def tool(name="t", description="", properties=None, required=(), **more):
    parameters = {"type": "object", "properties": properties or {}, "required": list(required)}
    return Tool(name, description, parameters, None, **more)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)
