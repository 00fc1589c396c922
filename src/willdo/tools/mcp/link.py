"""One connection to a server through the MCP SDK, from its opening to its loss."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import httpx2
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.exceptions import MCPError

from willdo import __version__
from willdo.core.errors import Unavailable
from willdo.core.values import Json, JsonObject
from willdo.tools.mcp.child import last_words, run_child
from willdo.tools.mcp.elicitation import CURRENT_CALL, OpenCalls
from willdo.tools.mcp.endpoint import reach_endpoint
from willdo.tools.mcp.entry import Endpoint, Era, Program
from willdo.tools.mcp.outcome import describe, failure_of, innermost, result_of, was_turned_away
from willdo.tools.mcp.pages import Pages
from willdo.tools.mcp.sign_in import SignIn
from willdo.tools.tool import RunContext


class Link:
    def __init__(self, server: str, target: Program | Endpoint, log_file: Path, sign_in: SignIn) -> None:
        self.is_lost = False
        self.has_served = False
        self._server = server
        self._target = target
        self._log_file = log_file
        self._sign_in = sign_in
        self._news = asyncio.Event()
        self._open_calls = OpenCalls()
        self._pages = Pages()
        self._http_status: int | None = None
        self._sign_in_need: AuthorizationRequiredError | None = None
        self._client: Client

    @asynccontextmanager
    async def open(self, era: Era) -> AsyncIterator[None]:
        self._client = Client(
            self._streams(),
            mode="legacy" if era is Era.LEGACY else "auto",
            client_info=types.Implementation(name="willdo", version=__version__),
            elicitation_callback=self._open_calls.elicit,
            message_handler=self._on_message,
            middleware=[self._pages.intercept],
            # The effect has happened by then, so a result that strays from its schema is still the result.
            validate_tool_results=False,
        )
        async with self._client:
            listening = asyncio.create_task(self._listen())
            try:
                yield
            finally:
                listening.cancel()

    async def list_tools(self) -> list[Json]:
        return await self._pages.read(self._client)

    async def tools_changed(self) -> bool:
        """Waits until the server's tools change, or else the connection is lost."""
        await self._news.wait()
        self._news.clear()
        for _ in range(40):
            # Calls in flight get a moment to learn their own fate, which may be that they were never made.
            if self.is_lost and self._open_calls.calls:
                await asyncio.sleep(0.05)
        return not self.is_lost

    async def call(self, tool: str, args: JsonObject, context: RunContext) -> Json:
        with self._open_calls.track(f"{self._server}.{tool}", context) as call:
            try:
                reply = await self._reply(tool, args)
            except Exception as error:
                if isinstance(error, AuthorizationRequiredError):
                    self._sign_in_need = error
                if was_turned_away(error, call) and call.http_status not in (403, 429):
                    self._lose()
                raise failure_of(error, call) from error
        return result_of(reply)

    async def sign_in_url(self, error: BaseException | None) -> str | None:
        need = self._sign_in_need or (error and innermost(error))
        if isinstance(need, AuthorizationRequiredError):
            return await self._sign_in.link(self._server, need)
        return None

    def wants_sign_in(self, error: BaseException | None) -> bool:
        return error is not None and isinstance(innermost(error), AuthorizationRequiredError)

    def refused_handshake(self, error: BaseException) -> bool:
        return type(innermost(error)) is MCPError and self._http_status in (None, 200, 400)

    def refused_transport(self) -> bool:
        """How a server that knows only the older SSE transport answers the first request."""
        return self._http_status in (400, 404, 405)

    def explain(self, error: BaseException | None) -> str:
        cause = describe(error) if error else "Connection closed."
        if error and isinstance(innermost(error), Unavailable):
            return cause
        if isinstance(self._target, Program):
            said = last_words(self._log_file)
            return f"{cause} It last wrote:\n{said}" if said else cause
        if (self._http_status or 0) >= 400:
            return f"It answered HTTP {self._http_status}. Check its url and headers in mcp.json."
        return cause

    async def _reply(self, tool: str, args: JsonObject) -> types.CallToolResult:
        try:
            return await self._client.call_tool(tool, args)
        except MCPError as refusal:
            if not await self._open_calls.overcome(refusal):
                raise
        return await self._client.call_tool(tool, args)

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        if isinstance(self._target, Program):
            transport = run_child(self._target, self._log_file)
        else:
            transport = reach_endpoint(self._target, self._sign_in, self._on_response)
        async with transport as (incoming, outgoing):
            yield _Watched(incoming, self._lose), outgoing

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_status = response.status_code
            if (call := CURRENT_CALL.get()) and not call.questions:
                call.http_status = response.status_code

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._news.set()

    async def _listen(self) -> None:
        """In the newer protocol, a server tells of changes only on a stream that the client asks for."""
        tools = self._client.server_capabilities.tools
        if self._client.session.discover_result is None or not (tools and tools.list_changed):
            return
        while True:
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._news.set()  # Nobody tells of a change from before this moment.
                    async for _ in changes:
                        self._news.set()
            await asyncio.sleep(30)
            self._news.set()

    def _lose(self) -> None:
        self.is_lost = True
        self._news.set()


class _Watched:
    """A stream that tells when it ends. The SDK says so only at the next call, which is then in doubt."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._on_end()
        await self._stream.aclose()
