"""A server's list of tools, as willdo's own. One that cannot be used is set aside alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.core.values import Json, JsonObject
from willdo.tools.schemas import normalise_schema, usable_schema
from willdo.tools.tool import Effect, Reads, Tool


@dataclass(frozen=True)
class Listing:
    tools: tuple[Tool, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    """Tools' names, with the reason why each cannot be used."""


def read_listing(
    server: str, described: Sequence[Json], call: Callable[..., Any], offers: Callable[[str], bool]
) -> Listing:
    """`call` takes the server's own name for a tool, then what a handler takes."""
    tools: dict[str, Tool] = {}
    set_aside: dict[str, str] = {}
    for number, one in enumerate(described, 1):
        own_name = one.get("name") if isinstance(one, dict) else None
        if not own_name or not isinstance(own_name, str):
            set_aside[f"{server} tool {number}"] = "It has no name."
            continue
        name = f"{server}.{own_name}"
        try:
            if not offers(own_name):
                raise InvalidInput("It is switched off in mcp.json.")
            tools.setdefault(name, _tool(name, one, partial(call, own_name)))
        except InvalidInput as error:
            set_aside[name] = str(error)
    return Listing(tuple(tools.values()), set_aside)


def _tool(name: str, described: JsonObject, handler: Callable[..., Any]) -> Tool:
    if _table(described, "execution").get("taskSupport") == "required":
        raise InvalidInput("It runs only as an MCP task, which willdo does not support.")
    hints = _table(described, "annotations")
    title = str(described.get("title") or hints.get("title") or "")
    return Tool(
        name=name,
        description=str(described.get("description") or title).strip(),
        parameters=normalise_schema(described.get("inputSchema")),
        output=_output(described.get("outputSchema")),
        handler=handler,
        effect=_effect(hints),
        reads=frozenset(Reads),
        keywords=title,
    )


def _output(schema: Json) -> JsonObject | None:
    """It is only a hint for the planner, so a bad one costs nothing but itself."""
    with suppress(InvalidInput):
        return usable_schema(schema) if schema else None
    return None


def _table(described: JsonObject, key: str) -> JsonObject:
    return table if isinstance(table := described.get(key), dict) else {}


def _effect(hints: JsonObject) -> Effect:
    if hints.get("readOnlyHint") is True:
        return Effect.READ_ONLY
    return Effect.IDEMPOTENT if hints.get("idempotentHint") is True else Effect.UNSAFE
