"""The general test server. Run it by path for stdio, or with `--port N` for streamable HTTP on loopback."""

import asyncio
import os
import secrets
import sys
from typing import Annotated, Any

from mcp.server.mcpserver import Context, Elicit, ElicitationResult, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("lab", log_level="WARNING")
read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True))
handles = {}


def _as_sent(context):
    """The SDK would read a text such as "[3]" as JSON."""
    return context.request_context.params.get("arguments", {}).get("value")


@read_only
def echo(context: Context, value: Any = None) -> dict[str, Any]:
    """Give the value back as `value`."""
    return {"value": _as_sent(context)}


@read_only
async def sleep(context: Context, seconds: float, value: Any = None) -> dict[str, Any]:
    """Wait, then give the value back as `value`."""
    await asyncio.sleep(seconds)
    return {"value": _as_sent(context)}


@read_only
def fail(message: str = "it broke", quietly: bool = False) -> dict[str, Any]:
    """Fail with the error flag, or quietly with an `error` field."""
    if quietly:
        return {"error": message}
    raise ToolError(message)


@read_only
def big(size: int) -> dict[str, Any]:
    """Give `text` of this many characters."""
    return {"text": "x" * size}


@read_only
async def hang() -> None:
    """Never answer."""
    await asyncio.Event().wait()


@read_only
def die() -> None:
    """End the server's process in the middle of the call."""
    os._exit(1)


@read_only
def open_handle(value: Any = None) -> dict[str, Any]:
    """Keep a value in this process, and give a `handle` for it."""
    handle = secrets.token_hex(4)
    handles[handle] = value
    return {"handle": handle}


@read_only
def use_handle(handle: str) -> dict[str, Any]:
    """Give the `value` kept under a handle."""
    if handle not in handles:
        raise ToolError("no such handle")
    return {"value": handles[handle]}


@read_only
def process() -> dict[str, Any]:
    """Give the server's `pid`, `cwd` and `environment`."""
    return {"pid": os.getpid(), "cwd": os.path.realpath("."), "environment": dict(os.environ)}


class Form(BaseModel):
    answer: str


def _ask(question: str) -> Elicit[Form]:
    return Elicit(question, Form)


@read_only
def elicit(question: str, reply: Annotated[ElicitationResult[Form], Resolve(_ask)]) -> dict[str, Any]:
    """Ask the person, and give the `action` and their `answer`."""
    return {"action": reply.action, "answer": reply.data.answer if reply.action == "accept" else None}


@server.tool()
async def append(path: str, line: str, seconds: float = 0) -> dict[str, Any]:
    """Add a line to a file, then wait before answering."""
    with open(path, "a") as file:  # noqa: PTH123
        file.write(line + "\n")
        file.flush()
        os.fsync(file.fileno())
    await asyncio.sleep(seconds)
    return {"appended": line}


if __name__ == "__main__":
    if "--port" in sys.argv:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[-1]))
    else:
        server.run()
