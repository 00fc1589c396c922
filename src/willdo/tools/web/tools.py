"""`web.fetch`, and `web.search` while an endpoint is set."""

import asyncio

from willdo.core.config import Config
from willdo.core.values import JsonObject
from willdo.tools.catalogue import Source
from willdo.tools.schemas import TEXT, list_of, object_of
from willdo.tools.tool import Effect, Reads, RunContext, Tool
from willdo.tools.web import FETCH, SEARCH
from willdo.tools.web.addresses import web_address
from willdo.tools.web.download import Downloader
from willdo.tools.web.leaks import Leaks
from willdo.tools.web.reading import readable
from willdo.tools.web.search import search

_HIT = object_of(dict.fromkeys(["title", "url", "snippet"], TEXT))
_FETCH_PARAMETERS = {
    "url": TEXT,
    "links": {"type": "boolean", "description": "Keep its links"},
    "hosts": list_of(TEXT) | {"description": "Optional: go to no others"},
}


class Web(Source):
    def __init__(self, config: Config, leaks: Leaks, downloader: Downloader) -> None:
        self._config = config
        self._downloader = downloader
        self.fetch = Tool(
            name=FETCH,
            description="Read a web page as text.",
            parameters=object_of(_FETCH_PARAMETERS, ["url"]),
            output=object_of(dict.fromkeys(["url", "title", "text"], TEXT)),
            handler=self._fetch,
            effect=Effect.READ_ONLY,
            reads=frozenset({Reads.OUTSIDE}),
            keywords="http https www com org net url link website article",
            concern=leaks.by_fetching,
        )
        self._search_tool = Tool(
            name=SEARCH,
            description="Search the web.",
            parameters=object_of({"query": {**TEXT, "minLength": 1, "maxLength": 1_000}}, ["query"]),
            output=object_of({"results": list_of(_HIT)}),
            handler=self._search,
            effect=Effect.READ_ONLY,
            reads=frozenset({Reads.OUTSIDE}),
            keywords="google online internet news",
            concern=leaks.by_searching,
        )

    async def tools(self, owner: str) -> tuple[Tool, ...]:
        return (self._search_tool,) if self._config.settings.web.search_url else ()

    async def _fetch(self, args: JsonObject, context: RunContext) -> JsonObject:
        download = await self._downloader.page(web_address(args["url"]), args.get("hosts") or None)
        return await asyncio.to_thread(readable, download, args.get("links", False))

    async def _search(self, args: JsonObject, context: RunContext) -> JsonObject:
        return {"results": await search(self._downloader, self._config.settings.web, args["query"])}
