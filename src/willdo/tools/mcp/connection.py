"""One server, kept connected for as long as willdo runs, and its tool definitions as `Tool` objects."""

import asyncio
import contextvars
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import quote

import anyio

from willdo.core.config import Config
from willdo.core.errors import InvalidInput, Unavailable
from willdo.core.redaction import redact
from willdo.core.values import Json, JsonObject
from willdo.tools.mcp.config import HttpTarget, ProtocolMode, ServerEntry, StdioTarget
from willdo.tools.schemas import normalise_schema, usable_schema
from willdo.tools.tool import Effect, Reads, RunContext, Tool

if TYPE_CHECKING:
    from willdo.tools.mcp.session import McpSession, OAuthSignIn

log = logging.getLogger(__name__)


_OPENING_SECONDS = 300
"""A first `npx` or `uvx` has a download to make."""
_GUESS_SECONDS = 20
_CLOSING_SECONDS = 5
_SHORTEST_REST = 0.5
_LONGEST_REST = 60
_SIGN_IN_LINK_SECONDS = 20 * 60
"""A link lasts half an hour, and is replaced before then."""


class ServerState(StrEnum):
    CONNECTING = "connecting"
    CONNECTED = "connected"
    DOWN = "down"
    NEEDS_SIGN_IN = "needs_sign_in"
    DISABLED = "disabled"
    INVALID = "invalid"


@dataclass(frozen=True)
class ToolListing:
    tools: tuple[Tool, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    """Tools' names, with the reason why each cannot be used."""


class ServerConnection:
    def __init__(
        self, name: str, entry: ServerEntry, config: Config, sign_in: "Callable[[], OAuthSignIn]"
    ) -> None:
        self.name = name
        self.entry = entry
        self.state = ServerState.CONNECTING
        self.error: str | None = None
        self.sign_in_url: str | None = None
        self.listing = ToolListing()
        """Kept while the server is down, so that a model calls the tool and is told why it cannot work."""
        self.log_file = config.home.folder / "logs" / f"mcp-{quote(name, safe='')[:100]}.log"
        self._config = config
        self._sign_in = sign_in
        self._link: McpSession | None = None
        self._described: list[Json] = []
        self._began = time.monotonic()
        self._failed_at = -math.inf
        self._changed = asyncio.Event()
        self._wanted = asyncio.Event()
        self._lifetime = anyio.CancelScope()
        self._calls_out = 0
        self._is_retired = False
        # Whichever call happened to start the connection, it belongs to none.
        self._task = asyncio.create_task(self._supervise(), context=contextvars.Context())

    async def call(self, tool: str, args: JsonObject, context: RunContext) -> Json:
        self._calls_out += 1
        try:
            return await self._call(tool, args, context)
        finally:
            self._calls_out -= 1
            if self._is_retired:
                self.retire()

    async def _call(self, tool: str, args: JsonObject, context: RunContext) -> Json:
        link = await self.ready()
        try:
            return await link.call(tool, args, context)
        except Unavailable:
            if not link.is_lost:
                raise
        # It never reached the tool, as when the server had ended an idle session, so any call may go again.
        return await (await self.ready()).call(tool, args, context)

    async def abort(self) -> str | None:
        """Makes sure that a write which timed out cannot happen later, or else returns a warning.

        A server may ignore a cancellation, or have the call in a queue or in a thread that cannot be stopped.
        So only the end of its process is sure.
        """
        if isinstance(self.entry.target, HttpTarget):
            return "Its server was told to cancel it, but may still carry it out."
        if (link := self._link) and link.has_abandoned_call:
            link.end("It was restarted to end a write that had timed out.")
            while self._link is link:
                await self._changed.wait()
        return None

    async def ready(self) -> "McpSession":
        """Waits for the attempt under way, or brings the next one forward."""
        if self._link and not self._link.is_lost:
            return self._link
        asked_at, seconds = time.monotonic(), self._config.settings.tools.connect_timeout
        with anyio.move_on_after(seconds):
            while not (self._link and not self._link.is_lost):
                is_resting = self.state is ServerState.DOWN and self._failed_at > asked_at - _SHORTEST_REST
                if is_resting or self.state is ServerState.NEEDS_SIGN_IN or self._task.done():
                    raise Unavailable(f"The MCP server {self.name} is down. {self.error}")
                self._wanted.set()
                await self._changed.wait()
            return self._link
        raise Unavailable(
            f"The MCP server {self.name} is still connecting after {seconds:g} s. Try again later."
        )

    async def settle(self, seconds: float) -> None:
        """Waits for the first attempt to end, until it has had this long."""
        if self.state is ServerState.CONNECTING and self.error is None:
            with anyio.move_on_after(self._began + seconds - time.monotonic()):
                await self._changed.wait()

    def retry(self) -> None:
        if self.state is not ServerState.CONNECTED:
            self._become(ServerState.CONNECTING, self.error)
            self._wanted.set()

    def retire(self) -> asyncio.Task[None]:
        """Close once the calls in flight have ended, so that no edit of `mcp.json` cuts a write short."""
        self._is_retired = True
        return self._task if self._calls_out and self._link else self.close()

    def close(self) -> asyncio.Task[None]:
        # Unlike cancelling the task, this lets the SDK end the child in its own good order.
        self._lifetime.cancel()
        return self._task

    async def _supervise(self) -> None:
        with self._lifetime:
            await asyncio.to_thread(import_module, "willdo.tools.mcp.session")
            rest = _SHORTEST_REST
            while True:
                began = time.monotonic()
                await self._attempt()
                lasted = time.monotonic() - began > _LONGEST_REST
                rest = _SHORTEST_REST if lasted else rest
                with anyio.move_on_after(_SIGN_IN_LINK_SECONDS if self.sign_in_url else rest):
                    await self._wanted.wait()
                rest = min(rest * 2, _LONGEST_REST)
                self._become(ServerState.CONNECTING, self.error)
        self._become(ServerState.DOWN, "It was stopped, changed or removed.")

    async def _attempt(self) -> None:
        """Connects as the entry says, or else in the other way that the server's refusal points to."""
        target, era = self.entry.target, self.entry.era
        link, error = await self._use(target, era)
        if error and not link.has_served and era is ProtocolMode.LEGACY and link.refused_handshake(error):
            link, error = await self._use(target, ProtocolMode.MODERN)
        if isinstance(target, HttpTarget) and not link.has_served and link.refused_transport():
            older, its_error = await self._use(
                replace(target, is_sse=True), ProtocolMode.LEGACY, _GUESS_SECONDS
            )
            # Otherwise the address is likely wrong, which the first refusal says best.
            if older.has_served or older.wants_sign_in(its_error):
                link, error = older, its_error
        try:
            self.sign_in_url = await link.sign_in_url(error)
            self._went_down(link.explain(error), link.has_served)
        except Unavailable as no_link:
            self._went_down(str(no_link), link.has_served)

    async def _use(
        self, target: StdioTarget | HttpTarget, era: ProtocolMode, seconds: float = _OPENING_SECONDS
    ) -> "tuple[McpSession, Exception | None]":
        """One link from start to end, and what ended it."""
        from willdo.tools.mcp.session import McpSession

        link = McpSession(self.name, target, self.log_file, self._sign_in())
        try:
            await self._hold(link, era, seconds)
        except Exception as error:
            return link, error
        finally:
            self._link = None
        return link, None

    async def _hold(self, link: "McpSession", era: ProtocolMode, seconds: float) -> None:
        with anyio.move_on_after(seconds) as opening:
            async with link.open(era):
                await self._list(link)
                opening.deadline = math.inf
                self._link, self.sign_in_url, link.has_served = link, None, True
                self._wanted.clear()
                self._become(ServerState.CONNECTED, None)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(link.check_health, lambda: self._config.settings.tools.ping_seconds)
                    tasks.start_soon(self._follow_tool_list, link)
                    await link.wait_until_lost()
                    tasks.cancel_scope.cancel()
                # A hung server at a URL would never answer the request that closes its session.
                opening.deadline = anyio.current_time() + _CLOSING_SECONDS
        if opening.cancelled_caught and not link.has_served:
            raise TimeoutError(f"It did not answer in {seconds} s.")

    async def _follow_tool_list(self, link: "McpSession") -> None:
        while True:
            await link.wait_for_tool_change()
            # A list that cannot be read again is no reason to cut the calls in flight.
            with suppress(Exception), anyio.move_on_after(_OPENING_SECONDS):
                await self._list(link)

    async def _list(self, link: "McpSession") -> None:
        described = await link.list_tools()
        if described != self._described:
            self.listing = await asyncio.to_thread(read_listing, self, described)
            self._described = described

    def _went_down(self, cause: str, was_connected: bool) -> None:
        if not was_connected:
            self._failed_at = time.monotonic()
            self._wanted.clear()
        if self.sign_in_url:
            return self._become(
                ServerState.NEEDS_SIGN_IN, "The owner must sign in: `willdo tools` has the link."
            )
        if (cause := redact(cause)) != self.error:
            log.warning("The MCP server %s is down. %s", self.name, cause)
        return self._become(ServerState.DOWN, cause)

    def _become(self, state: ServerState, error: str | None) -> None:
        self.state, self.error = state, error
        self._changed.set()
        self._changed = asyncio.Event()


def read_listing(server: ServerConnection, described: Sequence[Json]) -> ToolListing:
    """A tool that cannot be used is set aside, and the server's other tools stay."""
    tools: dict[str, Tool] = {}
    set_aside: dict[str, str] = {}
    for number, one in enumerate(described, 1):
        own_name = one.get("name") if isinstance(one, dict) else None
        if not own_name or not isinstance(own_name, str):
            set_aside[f"{server.name} tool {number}"] = "It has no name."
            continue
        name = f"{server.name}.{own_name}"
        try:
            if not server.entry.offers(own_name):
                raise InvalidInput("It is switched off in mcp.json.")
            tools.setdefault(name, _tool(name, one, server))
        except InvalidInput as error:
            set_aside[name] = str(error)
    return ToolListing(tuple(tools.values()), set_aside)


def _tool(name: str, described: JsonObject, server: ServerConnection) -> Tool:
    if _table(described, "execution").get("taskSupport") == "required":
        raise InvalidInput("It runs only as an MCP task, which willdo does not support.")
    hints = _table(described, "annotations")
    title = str(described.get("title") or hints.get("title") or "")
    return Tool(
        name=name,
        description=str(described.get("description") or title).strip(),
        parameters=normalise_schema(described.get("inputSchema")),
        output=_output(described.get("outputSchema")),
        handler=partial(server.call, described["name"]),
        abort=server.abort,
        effect=_effect(hints),
        reads=frozenset(Reads),
        keywords=title,
    )


def _output(schema: Json) -> JsonObject | None:
    """It is only a hint for the planner, so a bad one costs nothing but itself."""
    with suppress(InvalidInput):
        return usable_schema(schema) if schema else None
    return None


def _table(described: JsonObject, key: str) -> JsonObject:
    return table if isinstance(table := described.get(key), dict) else {}


def _effect(hints: JsonObject) -> Effect:
    if hints.get("readOnlyHint") is True:
        return Effect.READ_ONLY
    return Effect.IDEMPOTENT if hints.get("idempotentHint") is True else Effect.UNSAFE
