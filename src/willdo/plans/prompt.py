"""What the prompts of planning share: fitting text to the model's context window, and listing tools.

Tools are listed as Python signatures, which is the notation that the planner is asked to write.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from willdo.core.errors import TooLarge
from willdo.core.messages import Message, Part, Role
from willdo.core.model import OnDelta, Reply, Request, estimate_tokens
from willdo.core.values import Json, JsonObject, shorten
from willdo.plans.compiler import parameter_order
from willdo.tools.schemas import alternatives, types_of
from willdo.tools.tool import RunContext, Tool

_REPLY_TOKENS = 8_192
_DATA_BYTES = 200_000
_FRAMING_TOKENS = 100


_TYPES = {
    "null": "None",
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "object": "dict",
}
_MAX_LISTED = 30


@dataclass(frozen=True)
class Window:
    """How a model's window is shared between a prompt and its reply."""

    tokens: int

    @property
    def reply(self) -> int:
        return min(self.tokens // 4, _REPLY_TOKENS)

    def left_after(self, *texts: str) -> int:
        return self.tokens - self.reply - _FRAMING_TOKENS - sum(map(estimate_tokens, texts))

    def bytes_after(self, *texts: str) -> int:
        """The bytes left for results.

        Results are denser than prose: many models spend a token on each digit.
        """
        return min(self.left_after(*texts) * 3 // 2, _DATA_BYTES)


async def ask_model(
    context: RunContext,
    purpose: str,
    system: str,
    *turns: str,
    on_delta: OnDelta | None = None,
    attachments: tuple[Part, ...] = (),
) -> Reply:
    """The turns alternate, starting with the person's. The request is journaled under the context's key."""
    window = Window(await context.model.window())
    if window.left_after(system, *turns) < 0:
        raise TooLarge(
            f"This does not fit the model's window of {window.tokens:,} tokens. Shorten the request."
        )
    messages = [
        Message(role=Role.ASSISTANT if number % 2 else Role.USER, text=text)
        for number, text in enumerate(turns)
    ]
    messages[-1] = messages[-1].model_copy(update={"attachments": attachments})
    temperature = None if purpose == "answer" else 0
    request = Request(
        context.key, purpose, system, messages, max_tokens=window.reply, temperature=temperature
    )
    return await context.model.reply(request, on_delta)


def local_time(context: RunContext) -> str:
    """The time in the person's zone."""
    return f"{context.clock().astimezone(context.zone):%A %Y-%m-%d %H:%M} ({context.zone.key})"


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def fit_to_bytes(size: int, write: Callable[[int], str]) -> str:
    """Calls `write` with ever fewer characters until its text fits in `size` bytes."""
    characters = max(size, 1)
    while (taken := size_of(text := write(characters))) > size and characters > 1:
        characters = max(1, min(characters * max(size, 0) // taken, characters * 9 // 10))
    return text


def list_tool(tool: Tool, detailed: bool = False) -> str:
    """Writes a tool's signature on one line, and under it a line for each parameter's description.

    A parameter's description often holds its format, so even a small window gets the start of each.
    """
    properties = tool.parameters.get("properties", {})
    parameters = ", ".join(_parameter(name, tool.parameters) for name in parameter_order(tool))
    returns = f" -> {type_text(tool.output)}" if tool.output else ""
    about = _one_line(tool.description, 1_000 if detailed else 200)
    lines = [f"{tool.name}({parameters}){returns}" + (f"  # {about}" if about else "")]
    notes = {name: one.get("description") for name, one in properties.items() if isinstance(one, dict)}
    lines += [
        f"  # {name}: {_one_line(note, 300 if detailed else 80)}" for name, note in notes.items() if note
    ]
    return "\n".join(lines)


def list_shape(tool: Tool, shapes: Mapping[str, JsonObject]) -> str:
    """Describes the tool's past results, if that says more than its output schema does."""
    learned = type_text(shapes[tool.name]) if tool.name in shapes else ""
    return (
        f"{tool.name} -> {learned}"
        if len(learned) > len(type_text(tool.output) if tool.output else "")
        else ""
    )


def type_text(schema: JsonObject) -> str:
    return shorten(_type(schema, schema, 5), 1_500)


def _parameter(name: str, root: JsonObject) -> str:
    schema = root["properties"][name]
    written = f"{name}: {_type(schema, root, 2).replace(' | None', '')}"
    if name in root.get("required", ()):
        return written
    default = schema.get("default") if isinstance(schema, dict) else None
    return f"{written} = {shorten(json.dumps(default) if isinstance(default, str) else repr(default), 60)}"


def _type(schema: Json, root: JsonObject, depth: int) -> str:
    kinds = [kind for option in alternatives(schema, root) for kind in _kinds(option, root, depth)]
    return " | ".join(sorted(dict.fromkeys(kinds), key=lambda kind: kind == "None")) or "any"


def _kinds(schema: JsonObject, root: JsonObject, depth: int) -> list[str]:
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        shown = [json.dumps(choice, ensure_ascii=False) for choice in choices[:_MAX_LISTED]]
        return shown + ["..."] * (len(choices) > _MAX_LISTED)
    if depth and (fields := list(schema.get("properties", {}).items())[:_MAX_LISTED]):
        return ["{" + ", ".join(f"{name}: {_type(one, root, depth - 1)}" for name, one in fields) + "}"]
    if depth and isinstance(values := schema.get("additionalProperties"), dict) and values:
        return [f"dict[str, {_type(values, root, depth - 1)}]"]
    if isinstance(spelling := schema.get("format"), str) and schema.get("type") == "string":
        return [f"str({shorten(spelling, 40)})"]
    inner = _type(schema["items"], root, depth - 1) if depth and schema.get("items") else "any"
    names = _TYPES | {"array": "list" if inner == "any" else f"list[{inner}]"}
    return [names[kind] for kind in sorted(types_of(schema)) if kind in names]


def _one_line(text: str, limit: int) -> str:
    return shorten(" ".join(str(text).split()), limit)
