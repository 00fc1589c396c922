"""The tools that a person has."""

from typing import Annotated

from fastapi import APIRouter, Query

from willdo.core.config import Config
from willdo.core.values import JsonObject, Record
from willdo.server.identity import Me
from willdo.store.paging import Page
from willdo.tools.catalogue import Catalogue
from willdo.tools.policy import Policy, configured_policy, default_policy
from willdo.tools.tool import Effect, Tool


class ToolView(Record):
    name: str
    description: str
    parameters: JsonObject
    output: JsonObject | None
    effect: Effect
    policy: Policy


def routes(catalogue: Catalogue, config: Config) -> APIRouter:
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
