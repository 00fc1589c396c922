"""The scripted model: an OpenAI-compatible server in a process of its own, cheap enough for 100 streams.

It is also every server's HTTP proxy, so that a request meant for any other host ends here and is counted.
"""

import asyncio
import json
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

import uvloop

from benchmarks.peers.script import Reply, reply_to

_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


class Model:
    def __init__(self) -> None:
        self.tally = _empty_tally()

    async def serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._converse, sock=listener, backlog=1024)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, RuntimeError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().split("\r\n")
                headers = dict(line.split(": ", 1) for line in lines if line)
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                await self._answer(first.split()[1], body, writer)
                if headers.get("connection") == "close":
                    break
        writer.close()

    async def _answer(self, target: str, body: bytes, writer: asyncio.StreamWriter) -> None:
        if target == "/v1/chat/completions":
            await self._complete(body, writer)
        elif target == "/v1/models":
            writer.write(_page(200, {"data": [{"id": "scripted"}]}))
        elif target == "/tally":
            writer.write(_page(200, self.tally))
            self.tally = _empty_tally()
        else:
            if not target.startswith("/"):
                self.tally["strays"].append(target)
            writer.write(_page(404, {}))

    async def _complete(self, body: bytes, writer: asyncio.StreamWriter) -> None:
        reply = reply_to(json.loads(body))
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": reply.tokens}
        self.tally["requests"].append({"bytes": len(body), "tokens": sum(usage.values())})
        if reply.delay:
            await asyncio.sleep(reply.delay)
        writer.write(_STREAM_HEAD)
        for event in _events(reply, usage | {"total_tokens": sum(usage.values())}):
            writer.write(b"%x\r\n%b\r\n" % (len(event), event))
            if reply.gap:
                await asyncio.sleep(reply.gap)
        writer.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")


def _events(reply: Reply, usage: dict) -> Iterator[bytes]:
    head = {"id": uuid4().hex, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}

    def event(delta: dict, finish: str | None = None, **more: object) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return f"data: {json.dumps(head | {'choices': choices} | more)}\n\n".encode()

    for place, piece in enumerate(reply.pieces):
        yield event({"content": piece} if place else {"role": "assistant", "content": piece})
    for place, (name, args) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(args)}
        call = {"index": place, "id": f"call_{uuid4().hex[:12]}", "type": "function", "function": function}
        yield event({"role": "assistant", "tool_calls": [call]})
    yield event({}, "tool_calls" if reply.calls else "stop", usage=usage)


def _page(status: int, value: object) -> bytes:
    body = json.dumps(value)
    head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def _empty_tally() -> dict[str, list]:
    return {"requests": [], "strays": []}


if __name__ == "__main__":
    uvloop.run(Model().serve(socket.socket(fileno=int(sys.argv[1]))))
