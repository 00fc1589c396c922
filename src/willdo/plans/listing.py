"""Tools as the planner sees them: signatures in the notation that it is asked to write."""

import json
from collections.abc import Mapping

from willdo.core.values import Json, JsonObject, shorten
from willdo.plans.compiler import parameter_order
from willdo.tools.schemas import alternatives, types_of
from willdo.tools.tool import Tool

_TYPES = {
    "null": "None",
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "object": "dict",
}
_SHOWN = 30


def list_tool(tool: Tool, detailed: bool = False) -> str:
    """One line, and with `detailed` one more for each parameter that is described."""
    properties = tool.parameters.get("properties", {})
    parameters = ", ".join(_parameter(name, tool.parameters) for name in parameter_order(tool))
    returns = f" -> {type_text(tool.output)}" if tool.output else ""
    about = _sentence(tool.description, 1_000 if detailed else 200)
    lines = [f"{tool.name}({parameters}){returns}" + (f"  # {about}" if about else "")]
    if detailed:
        notes = {name: one.get("description") for name, one in properties.items() if isinstance(one, dict)}
        lines += [f"  # {name}: {_sentence(note, 300)}" for name, note in notes.items() if note]
    return "\n".join(lines)


def list_shape(tool: Tool, shapes: Mapping[str, JsonObject]) -> str:
    """What the tool's results have been like, where that says more than its output schema."""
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
        shown = [json.dumps(choice, ensure_ascii=False) for choice in choices[:_SHOWN]]
        return shown + ["..."] * (len(choices) > _SHOWN)
    if depth and (fields := list(schema.get("properties", {}).items())[:_SHOWN]):
        return ["{" + ", ".join(f"{name}: {_type(one, root, depth - 1)}" for name, one in fields) + "}"]
    if depth and isinstance(values := schema.get("additionalProperties"), dict) and values:
        return [f"dict[str, {_type(values, root, depth - 1)}]"]
    if isinstance(spelling := schema.get("format"), str) and schema.get("type") == "string":
        return [f"str({shorten(spelling, 40)})"]
    inner = _type(schema["items"], root, depth - 1) if depth and schema.get("items") else "any"
    names = _TYPES | {"array": "list" if inner == "any" else f"list[{inner}]"}
    return [names[kind] for kind in sorted(types_of(schema)) if kind in names]


def _sentence(text: str, limit: int) -> str:
    return shorten(" ".join(str(text).split()), limit)
