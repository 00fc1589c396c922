"""A client on bare sockets, so that its own cost stays out of the figures."""

import asyncio
import json
import time
from dataclasses import dataclass
from uuid import uuid4

from benchmarks.peers.script import FIRST_WORD, LAST_WORD

TOKEN = "a-token-for-benchmarks-only"
_PATIENCE = 300


@dataclass(frozen=True)
class Response:
    data: bytes
    first_word: float | None
    """Seconds until the model's first word arrived."""
    seconds: float

    def json(self) -> dict:
        if not self.data.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"The request failed: {self.data[:1000]!r}")
        return json.loads(self.data.partition(b"\r\n\r\n")[2])


async def agui_turn(port: int, text: str, thread: str | None = None) -> Response:
    message = {"id": uuid4().hex, "role": "user", "content": text}
    body = {"threadId": thread or uuid4().hex, "runId": uuid4().hex, "messages": [message]}
    body |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return whole(await request(port, "/agui", body), "RUN_FINISHED")


async def openai_turn(port: int, text: str, thread: str | None = None) -> Response:
    body = {"messages": [{"role": "user", "content": text}], "stream": True}
    body["session_id"] = thread or uuid4().hex
    return whole(await request(port, "/v1/chat/completions", body), "[DONE]")


def whole(response: Response, ending: str) -> Response:
    if not all(mark.encode() in response.data for mark in (FIRST_WORD, LAST_WORD, ending)):
        raise RuntimeError(f"The reply is not whole. It ends: {response.data[-1000:]!r}")
    return response


async def request(port: int, path: str, body: dict | None = None) -> Response:
    content = json.dumps(body).encode() if body else b""
    head = (
        f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n"
        f"Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(content)}\r\n\r\n"
    )
    data, first_word, began = bytearray(), None, time.perf_counter()
    async with asyncio.timeout(_PATIENCE):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(head.encode() + content)
        while piece := await reader.read(1 << 16):
            data += piece
            if first_word is None and FIRST_WORD.encode() in data:
                first_word = time.perf_counter() - began
    writer.close()
    return Response(bytes(data), first_word, time.perf_counter() - began)
