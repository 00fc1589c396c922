"""The tools that a person has, and the MCP servers that provide them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse

from willdo.core.config import Config
from willdo.core.values import JsonObject, Record
from willdo.server.dependencies import Admin, Body, Me
from willdo.store.paging import Page
from willdo.store.people import OWNER
from willdo.tools.catalogue import Catalogue
from willdo.tools.mcp.servers import McpServers, ServerStatus
from willdo.tools.policy import Policy, configured_policy, default_policy
from willdo.tools.tool import Effect, Tool


class ToolView(Record):
    name: str
    description: str
    parameters: JsonObject
    output: JsonObject | None
    effect: Effect
    policy: Policy


def tool_routes(catalogue: Catalogue, config: Config) -> APIRouter:
    router = APIRouter(tags=["tools"])

    def view(tool: Tool) -> ToolView:
        policy = configured_policy(config.settings.tools, tool.name) or default_policy(tool)
        return ToolView(**vars(tool), policy=policy)

    @router.get("/api/tools")
    async def list_tools(
        me: Me,
        query: Annotated[str, Query(max_length=10_000)] = "",
        limit: Annotated[
            int | None, Query(ge=1, le=10_000, description="20 for a query, else 1,000.")
        ] = None,
        cursor: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
    ) -> Page[ToolView]:
        """Best match first. Denied tools are left out."""
        end = cursor + (limit or (20 if query else 1_000))
        found = await catalogue.search(me.id, query, end + 1)
        return Page(
            items=[view(tool) for tool in found[cursor:end]], next=str(end) if len(found) > end else None
        )

    return router


class ServersView(Record):
    items: list[ServerStatus]
    next: None = None
    problem: str | None
    """Why `mcp.json` as it is now is not in force."""


class NewServer(Body):
    name: str
    entry: JsonObject
    """As in `mcp.json`: `{"command", "args", "env"}` or `{"url", "headers"}`."""


def mcp_server_routes(servers: McpServers) -> APIRouter:
    router = APIRouter(tags=["settings"])

    def view(me: Admin) -> ServersView:
        hidden = {} if me.id == OWNER else {"sign_in_url": None}
        items = [status.model_copy(update=hidden) for status in servers.status()]
        return ServersView(items=items, problem=servers.problem)

    @router.get("/api/settings/servers")
    async def list_servers(me: Admin) -> ServersView:
        return view(me)

    @router.post("/api/settings/servers", status_code=201)
    async def add_server(me: Admin, server: NewServer) -> ServersView:
        """Answers at once, while the server is still connecting."""
        await servers.add(server.name, server.entry)
        return view(me)

    @router.delete("/api/settings/servers/{name:path}", status_code=204)
    async def remove_server(me: Admin, name: str) -> None:
        await servers.remove(name)

    @router.get("/oauth/{issuer}/callback", response_class=PlainTextResponse, include_in_schema=False)
    async def finish_sign_in(request: Request, issuer: str) -> str:
        """Needs no token: the one-time state in its address is the proof."""
        name = await servers.finish_sign_in(str(request.url))
        return f"willdo is signed in to {name}. You can close this tab."

    return router
