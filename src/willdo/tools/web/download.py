"""Downloads an address, within limits on where it may lead, its size and its time."""

import asyncio
import ssl
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
from httpx2 import URL

from willdo import __version__
from willdo.core.config import Config
from willdo.core.errors import TooLarge, ToolError
from willdo.tools.web.addresses import Resolver, check_host, permitted_ips, system_resolver, web_address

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
                return web_address(str(url.join(response.headers["location"])))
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
