"""Reads every page of a server's tools, past the SDK, which would refuse a page for one bad tool."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError

from willdo.core.errors import TooLarge
from willdo.core.values import Json, JsonObject
from willdo.tools.mcp.elicitation import CURRENT_CALL

TOOLS_PER_SERVER = 50_000
_PAGES = 5_000


class Pages:
    def __init__(self) -> None:
        self._written: list[Json] = []

    async def read(self, client: Client) -> list[Json]:
        """The tools as the server wrote them."""
        offers = client.server_capabilities
        if offers.tools is None and (offers.resources or offers.prompts):
            return []
        tools: list[Json] = []
        cursor: str | None = None
        followed: set[str | None] = set()
        # "" is a cursor like any other. A server that means the end by it starts again, or refuses it.
        while cursor not in followed:
            followed.add(cursor)
            page, cursor = await self._page(client, cursor)
            tools += page
            if len(tools) > TOOLS_PER_SERVER or len(followed) > _PAGES:
                raise TooLarge(f"Its list has over {TOOLS_PER_SERVER:,} tools or {_PAGES:,} pages.")
        return tools

    async def intercept(self, message: Any, call_next: Callable[[Any], Awaitable[JsonObject]]) -> JsonObject:
        """The client's middleware. It keeps the page, and shows the SDK only the sound tools."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
            return result
        if CURRENT_CALL.get() is None:
            self._written = tools
        return result | {"tools": [_outline(tool) for tool in tools if _has_parameters(tool)]}

    async def _page(self, client: Client, cursor: str | None) -> tuple[list[Json], str | None]:
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor == "" and type(error) is MCPError:
                return [], None
            raise
        # The SDK leaves out a tool whose arguments cannot go into the headers that it asks for.
        kept = {tool.name for tool in page.tools}
        return [
            one for one in self._written if not _has_parameters(one) or one["name"] in kept
        ], page.next_cursor


def _has_parameters(tool: Json) -> bool:
    schema = tool.get("inputSchema") if isinstance(tool, dict) else None
    properties = schema.get("properties") if isinstance(schema, dict) else None
    is_sound = isinstance(properties, dict) and all(isinstance(one, dict) for one in properties.values())
    return is_sound and isinstance(tool.get("name"), str)


def _outline(tool: JsonObject) -> JsonObject:
    """All that the SDK needs of a tool: which of its arguments go into HTTP headers."""
    return {
        "name": tool["name"],
        "inputSchema": {"type": "object", "properties": tool["inputSchema"]["properties"]},
    }
