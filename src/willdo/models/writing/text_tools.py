"""Tools, calls and results as plain text, for a model whose chat template has no place for them."""

import json
import re
from collections.abc import Sequence

from willdo.core.messages import Message, Role, ToolCall
from willdo.core.model import Request, ToolSpec
from willdo.core.prompts import Prompts
from willdo.core.values import Json, shorten
from willdo.models.names import WireNames
from willdo.models.reading.label import LABEL
from willdo.models.writing.examples import example_turns

_DEEPEST = 3


def with_tools(request: Request, names: WireNames, prompts: Prompts) -> tuple[str, list[Message]]:
    """The system message up to `# Now`, where what changes starts, and the turns that follow it."""
    system = request.system
    listing = prompts.render("text_tools", tools="\n".join(_described(tool, names) for tool in request.tools))
    now = re.search(r"^# Now\r?$", system, re.MULTILINE)
    split = now.start() if now else len(system)
    offered = {names.wire(tool.name) for tool in request.tools}
    return (
        f"{system[:split].rstrip()}\n\n{listing}".lstrip(),
        example_turns(request.purpose, offered, system[split:], prompts),
    )


def labelled(message: Message) -> Message:
    is_answer = message.role is Role.ASSISTANT and not message.tool_calls
    return message.model_copy(update={"text": f"{LABEL} {message.text}"}) if is_answer else message


def as_plain_text(messages: Sequence[Message], names: WireNames) -> list[Message]:
    called = {call.id: names.wire(call.name) for message in messages for call in message.tool_calls}

    def plain(message: Message) -> Message:
        if message.role is Role.TOOL:
            text = f"Result of {called[message.tool_call_id or '']}:\n{message.text}"
            return message.model_copy(update={"role": Role.USER, "text": text, "tool_call_id": None})
        lines = [message.text, *(_call_line(call, names) for call in message.tool_calls)]
        return message.model_copy(update={"text": "\n".join(filter(None, lines)), "tool_calls": ()})

    return [plain(message) for message in messages]


def _call_line(call: ToolCall, names: WireNames) -> str:
    arguments = ", ".join(f"{name}={_json(value)}" for name, value in call.args.items())
    return f"{names.wire(call.name)}({arguments})"


def _described(tool: ToolSpec, names: WireNames) -> str:
    signature = f"{names.wire(tool.name)}({_fields(tool.parameters, _DEEPEST)})"
    notes = [
        f"  {name}: {_one_line(schema['description'], 120)}"
        for name, schema in _properties(tool.parameters).items()
        if schema.get("description")
    ]
    return "\n".join([f"{signature} - {_one_line(tool.description, 300)}".removesuffix(" - "), *notes])


def _fields(schema: Json, depth: int) -> str:
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_kind(field, depth - 1)}"
        for name, field in _properties(schema).items()
    )


def _kind(schema: Json, depth: int) -> str:
    match schema if depth >= 0 else None:
        case {"enum": list(values)}:
            return "|".join(map(_json, values))
        case {"anyOf": list(options)} | {"oneOf": list(options)}:
            return "|".join(_kind(option, depth - 1) for option in options)
        case {"items": items}:
            return f"[{_kind(items, depth - 1)}]"
        case {"properties": dict()}:
            return f"{{{_fields(schema, depth)}}}"
        case {"type": str(kind)}:
            return kind
        case {"type": list(kinds)}:
            return "|".join(map(str, kinds))
    return "any"


def _properties(schema: Json) -> dict[str, Json]:
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    return {name: field if isinstance(field, dict) else {} for name, field in properties.items()}


def _one_line(text: Json, limit: int) -> str:
    return shorten(" ".join(str(text).split()), limit)


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)
