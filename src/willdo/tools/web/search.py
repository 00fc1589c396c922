"""Searches through an endpoint that answers as SearXNG does."""

from httpx2 import URL
from pydantic import ValidationError

from willdo.core.errors import ToolError
from willdo.core.settings.web import WebSettings
from willdo.core.values import JsonObject, Record, shorten
from willdo.tools.web.download import Downloader

RESULTS = 8
_SNIPPET_CHARACTERS = 300
_MEND = "Check `[web] search_url`, and that the server's `search.formats` has json."


class _Hit(Record):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Found(Record):
    results: list[_Hit]


async def search(downloader: Downloader, settings: WebSettings, query: str) -> list[JsonObject]:
    base = URL(str(settings.search_url))
    url = base.copy_with(path="/search") if base.path == "/" else base
    token = settings.search_token
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    try:
        download = await downloader.configured(url.copy_merge_params({"q": query, "format": "json"}), headers)
        found = _Found.model_validate_json(download.body)
    except ToolError as error:
        raise ToolError(f"The search failed. {error} {_MEND}") from None
    except ValidationError:
        raise ToolError(f"The search server's answer is not a list of results. {_MEND}") from None
    return [
        {"title": hit.title or "", "url": hit.url, "snippet": shorten(hit.content or "", _SNIPPET_CHARACTERS)}
        for hit in found.results
        if hit.url
    ][:RESULTS]
