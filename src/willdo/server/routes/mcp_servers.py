"""The MCP servers of `mcp.json`. For admins. An entry may hold secrets, so none is ever shown."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from willdo.core.values import JsonObject, Record
from willdo.server.identity import Admin
from willdo.server.params import Body
from willdo.store.people import OWNER
from willdo.tools.mcp.servers import McpServers, ServerStatus


class ServersView(Record):
    items: list[ServerStatus]
    next: None = None
    problem: str | None
    """Why `mcp.json` as it is now is not in force."""


class NewServer(Body):
    name: str
    entry: JsonObject
    """As in `mcp.json`: `{"command", "args", "env"}` or `{"url", "headers"}`."""


def routes(servers: McpServers) -> APIRouter:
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
