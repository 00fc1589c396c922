"""Reads calls that a model wrote as text: JSON or call lines, bare, in a fence or in tags."""

import re
from collections.abc import Iterator, Mapping

from willdo.core.messages import ToolCall
from willdo.core.model import ToolSpec
from willdo.core.values import Json, JsonObject, as_text
from willdo.models.reading.arguments import CUT_SHORT, bracketed, read_arguments, read_literal
from willdo.models.reading.holdback import TAGS

_TAG = "|".join(map(re.escape, TAGS))
_START = re.compile(r"\{|(?:^|(?<=[\[>`,\]]))[ \t]{0,16}(?P<name>[\w.-]{1,200})\(", re.MULTILINE)
_OPENING = re.compile(rf"(?:{_TAG}|```\w*|[`\[\s]){{1,40}}+\Z")
_CLOSING = re.compile(r"(?:</tool_calls?>|`++(?!\w)|[\],;.\s])*")
_END_OF_CALL_LINE = re.compile(r"[ \t\r.]*(?:$|[`\],;<])", re.MULTILINE)
_KEYWORD = re.compile(r"([\w.-]+)\??\s*[=:](.*)", re.DOTALL)
_NAME_FIELD = re.compile(r"""["']name["']\s*:\s*["']([^"']+)""")


def read_text_calls(
    text: str, tools: Mapping[str, ToolSpec], *, expected: bool, cut_short: bool
) -> tuple[list[ToolCall], str]:
    """The calls, and the text around them. `tools` has each offered tool under every name it goes by.

    Where calls are `expected` as text, or tagged, a faulty one is passed on so that the model hears what is
    wrong. Otherwise it is a call only if it fits the tool's schema.
    """
    calls: list[ToolCall] = []
    prose, position = [], 0
    meant = expected or text.lstrip().startswith(TAGS)
    for start, end, found in _candidates(text, tools, cut_short):
        if meant or all(_fits(call, tools[call.name]) for call in found):
            calls += found
            prose.append(_OPENING.sub("", text[position:start]))
            closing = _CLOSING.match(text, end)
            position = closing.end() if closing else end
    return calls, "\n".join(filter(None, [*prose, text[position:]]))


def _candidates(
    text: str, tools: Mapping[str, ToolSpec], cut_short: bool
) -> Iterator[tuple[int, int, list[ToolCall]]]:
    position = 0
    while start := _START.search(text, position):
        name, position = start["name"], start.end()
        if name and name not in tools:
            continue
        if not (inside := bracketed(text, position - 1)):
            if unfinished := _unfinished(name, text[position:], tools, cut_short):
                yield start.start(), len(text), [unfinished]
            return
        parts, position = inside
        if name and _END_OF_CALL_LINE.match(text, position):
            yield start.start(), position, [_from_call_line(tools[name], parts)]
        elif not name and (calls := _from_json(text[start.start() : position], tools)):
            yield start.start(), position, calls


def _unfinished(
    name: str | None, rest: str, tools: Mapping[str, ToolSpec], cut_short: bool
) -> ToolCall | None:
    if not name and (field := _NAME_FIELD.search(rest)):
        name = field[1]
    problem = CUT_SHORT if cut_short else "A bracket or a quote in the call is never closed. Call again."
    return ToolCall(id="", name=tools[name].name, problem=problem) if name and name in tools else None


def _from_json(text: str, tools: Mapping[str, ToolSpec]) -> list[ToolCall]:
    try:
        written = read_arguments(text)
        listed = written["tool_calls"] if isinstance(written.get("tool_calls"), list) else [written]
        return [_from_object(one, tools) for one in listed]
    except ValueError:
        return []


def _from_object(written: Json, tools: Mapping[str, ToolSpec]) -> ToolCall:
    match written:
        case {"function": dict(inner)}:
            return _from_object(inner, tools)
        case {"name": str(name)} | {"tool": str(name)} | {"tool_name": str(name)} | {"function": str(name)}:
            given = [written[key] for key in ("arguments", "parameters", "args", "input") if key in written]
            # A record that merely has a tool's name, such as its definition, is no call.
            if name in tools and "description" not in written and (given or len(written) == 1):
                args = read_arguments(as_text(given[0])) if given else {}
                return ToolCall(id="", name=tools[name].name, args=args)
    raise ValueError


def _from_call_line(tool: ToolSpec, parts: list[str]) -> ToolCall:
    try:
        return ToolCall(id="", name=tool.name, args=read_arguments(as_text(_bound(tool, parts))))
    except ValueError as problem:
        return ToolCall(id="", name=tool.name, problem=str(problem))


def _bound(tool: ToolSpec, parts: list[str]) -> JsonObject:
    parameters = list(tool.parameters.get("properties") or ())
    args: JsonObject = {}
    for place, part in enumerate(parts):
        keyword = _KEYWORD.fullmatch(part)
        value = read_literal(keyword[2] if keyword else part)
        if not keyword and len(parts) == 1 and isinstance(value, dict) and set(value) <= set(parameters):
            return value
        name = keyword[1] if keyword else parameters[place] if place < len(parameters) else None
        if name is None or name in args:
            raise ValueError("Give each argument once, by its name, and call again.")
        args[name] = value
    return args


def _fits(call: ToolCall, tool: ToolSpec) -> bool:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    if call.problem:
        return call.problem == CUT_SHORT
    try:
        # An empty registry, or a schema's `$ref` could make us fetch any address.
        return bool(Draft202012Validator(tool.parameters, registry=Registry()).is_valid(call.args))
    except Exception:  # A server's schema can be broken in any way.
        return False
