"""Server-sent events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

KEEP_ALIVE = ": still here\n\n"
# The last two keep proxies from buffering or compressing the stream.
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class EventStream(Response):
    """Sends what a generator yields. An error before its first yield is still an ordinary error response."""

    media_type = "text/event-stream"

    def __init__(self, chunks: AsyncGenerator[str], status_code: int = 200) -> None:
        super().__init__(status_code=status_code)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._chunks):
            first = await anext(self._chunks)
            await send({"type": "http.response.start", "status": self.status_code, "headers": _HEADERS})
            sending, leaving = (
                asyncio.create_task(self._send(first, send)),
                asyncio.ensure_future(_left(receive)),
            )
            try:
                await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
            finally:
                leaving.cancel()
                if sending.cancel():
                    await asyncio.wait([sending])
            if not sending.cancelled():
                sending.result()

    async def _send(self, first: str, send: Send) -> None:
        await send({"type": "http.response.body", "body": first.encode(), "more_body": True})
        async for chunk in self._chunks:
            await send({"type": "http.response.body", "body": chunk.encode(), "more_body": True})
        await send({"type": "http.response.body"})


def event(name: str, data: object, event_id: int | None = None) -> str:
    place = "" if event_id is None else f"id: {event_id}\n"
    return f"event: {name}\n{place}data: {to_json(data).decode()}\n\n"


async def _left(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
