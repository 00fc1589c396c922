"""HTTP to an endpoint: one streamed completion, or a look at one of its pages."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

import httpx2
from pydantic_core import from_json

from willdo.core.errors import ModelError
from willdo.core.values import Json, JsonObject
from willdo.models.bursts import in_bursts
from willdo.models.faults import Refusal, Unreachable
from willdo.models.reading.reader import Reader

log = logging.getLogger(__name__)

REPLY_BYTES = 100_000_000
_CONNECT_SECONDS = 5
_PAGE_SECONDS = 6
_LAST_WORDS_SECONDS = 2
_COMPLAINT_BYTES = 20_000


@dataclass(frozen=True)
class Address:
    base_url: str
    api_key: str | None = field(default=None, repr=False)

    def url(self, path: str) -> str:
        """A path that starts with a slash lies beside `/v1`, and any other under it."""
        base = urlsplit(self.base_url)
        whole = base.path.removesuffix("/v1") + path if path.startswith("/") else f"{base.path}/{path}"
        return base._replace(path=whole).geturl()

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}


class _Garbled(Exception):
    """An event is cut or is not JSON, so that words may be missing."""


class Transport:
    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
            # A proxy from the environment cannot reach this machine's loopback.
            mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
        )

    async def stream(
        self, address: Address, body: JsonObject, reader: Reader, *, silence: float, reuse: bool
    ) -> None:
        """Feeds the reader until the stream ends or breaks. Raises `TimeoutError` after a long silence."""
        headers = (
            address.headers
            | {"Content-Type": "application/json"}
            | ({} if reuse else {"Connection": "close"})
        )
        content, response = json.dumps(body, separators=(",", ":")).encode(), None
        try:
            async with (
                asyncio.timeout(silence) as deadline,
                self._http.stream(
                    "POST", address.url("chat/completions"), content=content, headers=headers
                ) as response,
            ):
                await _read(response, reader, deadline, silence)
        except _Garbled:
            return
        except TimeoutError:
            if not reader.finish_reason:
                raise
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if response is None:
                raise Unreachable(str(error) or type(error).__name__) from None

    async def page(self, address: Address, path: str, question: JsonObject | None = None) -> Json:
        """None if the endpoint has no such page."""
        try:
            method = "POST" if question else "GET"
            async with asyncio.timeout(_PAGE_SECONDS):
                response = await self._http.request(
                    method, address.url(path), json=question, headers=address.headers
                )
        except TimeoutError:
            return None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(str(error) or type(error).__name__) from None
        if response.status_code in (401, 502, 503):
            raise Refusal(response.status_code, response.text[:_COMPLAINT_BYTES])
        try:
            return from_json(response.content) if response.is_success else None
        except ValueError:
            return None

    async def aclose(self) -> None:
        if http := vars(self).pop("_http", None):
            await http.aclose()


async def _read(response: httpx2.Response, reader: Reader, deadline: asyncio.Timeout, silence: float) -> None:
    if not response.is_success or "html" in response.headers.get("Content-Type", ""):
        complaint = (await response.aread())[:_COMPLAINT_BYTES].decode(errors="replace")
        raise Refusal(response.status_code, complaint, response.headers.get("Retry-After"))
    now, renewed = asyncio.get_running_loop().time, 0.0
    async with aclosing(_events(response)) as batches:
        async for events in batches:
            for event in events:
                _feed(reader, event)
            if reader.is_stuck:
                return
            if events and reader.finish_reason:
                # Only the token counts are still to come, and some servers never close the stream.
                done = events[-1].strip() == b"[DONE]"
                deadline.reschedule(now() + (0.1 if done else _LAST_WORDS_SECONDS))
            elif events and now() - renewed > silence / 100:
                # Renewing the timer for every chunk would cost more than reading it.
                renewed = now()
                deadline.reschedule(renewed + silence)


async def _events(response: httpx2.Response) -> AsyncGenerator[list[bytes], None]:
    """The data of the events in each read. An endpoint that does not stream sends one event, unframed."""
    unfinished: list[bytes] = []
    size, framed = 0, None
    async for data in in_bursts(response.aiter_bytes()):
        if (size := size + len(data)) > REPLY_BYTES:
            raise ModelError(f"The model's reply went past {REPLY_BYTES // 10**6} MB. Ask for less at once.")
        if framed is None and data.strip():
            framed = not data.lstrip().startswith(b"{")
        unfinished.append(data)
        if framed and b"\n" in data:
            *lines, rest = b"".join(unfinished).split(b"\n")
            unfinished = [rest]
            yield [line[5:] for line in lines if line.startswith(b"data:")]
    yield [b"".join(unfinished).removeprefix(b"data:")]


def _feed(reader: Reader, event: bytes) -> None:
    try:
        chunk = from_json(event)
    except ValueError:
        if event.lstrip().startswith(b"{"):
            raise _Garbled from None
        return
    try:
        if error := chunk.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise Refusal(
                code if isinstance(code, int) else 500, event[:_COMPLAINT_BYTES].decode(errors="replace")
            )
        reader.feed(chunk)
    except (AttributeError, TypeError) as error:
        log.warning("A chunk of the reply could not be handled.", exc_info=True)
        raise Refusal(502, "the reply is not in the chat completions form") from error
