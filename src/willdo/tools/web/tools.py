"""`web.fetch`, and `web.search` while an endpoint is set."""

import asyncio
import ssl
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
from httpx2 import URL
from pydantic import ValidationError

from willdo import __version__
from willdo.core.config import Config
from willdo.core.errors import TooLarge, ToolError
from willdo.core.settings import WebSettings
from willdo.core.values import JsonObject, Record, shorten
from willdo.tools.catalogue import ToolSource
from willdo.tools.schemas import TEXT, list_of, object_of
from willdo.tools.tool import Effect, Reads, RunContext, Tool
from willdo.tools.web import FETCH, SEARCH
from willdo.tools.web.addresses import Resolver, check_host, parse_url, permitted_ips, system_resolver
from willdo.tools.web.leaks import LeakChecks

_HIT = object_of(dict.fromkeys(["title", "url", "snippet"], TEXT))
_FETCH_PARAMETERS = {
    "url": TEXT,
    "links": {"type": "boolean", "description": "Keep its links"},
    "hosts": list_of(TEXT) | {"description": "Optional: go to no others"},
}


REDIRECTS = 10
_CONNECT_SECONDS = 8
_HEADERS = {"User-Agent": f"willdo/{__version__}", "Accept": "*/*", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Download:
    url: URL
    media_type: str
    charset: str | None
    body: bytes


class Downloader:
    def __init__(
        self, config: Config, resolve: Resolver = system_resolver, trust: ssl.SSLContext | None = None
    ) -> None:
        self._config = config
        self._resolve = resolve
        self._trust = trust

    async def page(self, url: URL, hosts: Sequence[str] | None = None) -> Download:
        """Each hop is checked, and with `hosts` must be one of them."""
        async with self._limited(url):
            for _ in range(REDIRECTS + 1):
                if hosts is not None:
                    check_host(url, hosts)
                ips = await permitted_ips(url, self._config.settings.web.allow_private, self._resolve)
                reached = await self._hop(url, ips, {})
                if isinstance(reached, Download):
                    return reached
                url = reached
        raise ToolError(f"{url.host} redirected more than {REDIRECTS} times. Try the page's final address.")

    async def configured(self, url: URL, headers: dict[str, str]) -> Download:
        """An address from the settings, which may well be private. Its headers go nowhere else."""
        async with self._limited(url):
            reached = await self._hop(url, await permitted_ips(url, [url.host], self._resolve), headers)
        if isinstance(reached, URL):
            raise ToolError(f"{url.host} redirects to {reached.copy_with(query=None)}. Set that address.")
        return reached

    @asynccontextmanager
    async def _limited(self, url: URL) -> AsyncIterator[None]:
        seconds = self._config.settings.web.timeout
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise ToolError(f"{url.host} took more than {seconds:g} seconds. Try again later.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error, UnicodeError) as error:
            raise ToolError(f"{url.host} could not be read: {str(error) or type(error).__name__}") from None

    async def _hop(self, url: URL, ips: Sequence[str], headers: dict[str, str]) -> Download | URL:
        for ip in ips[:-1]:
            try:
                return await self._get(url, ip, headers)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await self._get(url, ips[-1], headers)

    async def _get(self, url: URL, ip: str, headers: dict[str, str]) -> Download | URL:
        """Connects to the IP that was checked, so a second look-up cannot lead elsewhere."""
        self._trust = self._trust or await asyncio.to_thread(httpx2.create_ssl_context)
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        async with (
            httpx2.AsyncClient(verify=self._trust, trust_env=False, timeout=timeout) as client,
            client.stream(
                "GET",
                url.copy_with(host=ip),
                headers={**_HEADERS, **headers, "Host": url.netloc.decode()},
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as response,
        ):
            if response.has_redirect_location:
                return parse_url(str(url.join(response.headers["location"])))
            if not response.is_success:
                raise ToolError(f"{url.host} answered {response.status_code} {response.reason_phrase}.")
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            return Download(url, media_type, response.charset_encoding, await self._body(url, response))

    async def _body(self, url: URL, response: httpx2.Response) -> bytes:
        """Unpacked here, a bounded piece at a time, since a small archive can hold gigabytes."""
        most, body = self._config.settings.web.max_bytes, bytearray()
        packed = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        async for chunk in response.aiter_raw():
            body += unpacker.decompress(chunk, most + 1 - len(body)) if packed else chunk
            if max(len(body), response.num_bytes_downloaded) > most:
                raise TooLarge(f"The page at {url.host} is over {most:,} bytes. See `[web] max_bytes`.")
        return bytes(body)


_HTML = ("text/html", "application/xhtml+xml")
_TEXT_ENDINGS = ("json", "xml", "yaml", "javascript", "toml")


class WebTools(ToolSource):
    def __init__(self, config: Config, leaks: LeakChecks, downloader: Downloader) -> None:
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
        download = await self._downloader.page(parse_url(args["url"]), args.get("hosts") or None)
        return await asyncio.to_thread(extract_text, download, args.get("links", False))

    async def _search(self, args: JsonObject, context: RunContext) -> JsonObject:
        return {"results": await search(self._downloader, self._config.settings.web, args["query"])}


def extract_text(download: Download, links: bool) -> JsonObject:
    """This takes a while for HTML, so call it off the event loop."""
    kind = download.media_type
    if kind in _HTML:
        title, text = _article(download, links)
    elif not kind or kind.startswith("text/") or kind.endswith(_TEXT_ENDINGS):
        title, text = "", _decoded(download)
    else:
        raise ToolError(f"That address holds {kind[:100]}. Only HTML, text, JSON and XML can be read.")
    return {"url": str(download.url), "title": title, "text": text}


def _article(download: Download, links: bool) -> tuple[str, str]:
    import trafilatura

    # Without a charset in the header, the library finds the one that the page declares.
    tree = trafilatura.load_html(_decoded(download) if download.charset else download.body)
    if tree is None:
        return "", _decoded(download).strip()
    title = " ".join((tree.findtext(".//title") or "").split())
    text = trafilatura.extract(
        tree, url=str(download.url), output_format="markdown", favor_recall=True, include_links=links
    )
    return title, text or trafilatura.html2txt(tree)


def _decoded(download: Download) -> str:
    try:
        return download.body.decode(download.charset or "utf-8", "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise ToolError(f"{download.url.host} names an unknown charset, {download.charset!r:.50}.") from None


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
