"""Tools as the planner sees them: signatures in the notation that it is asked to write."""

import json

from willdo.core.values import Json, JsonObject, shorten
from willdo.plans.check import parameter_order
from willdo.tools.schemas import alternatives, types_of
from willdo.tools.tool import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "dict"}
_SHOWN = 30


def list_tool(tool: Tool, detailed: bool = False) -> str:
    """One line, and with `detailed` one more for each parameter that is described."""
    properties = tool.parameters.get("properties", {})
    parameters = ", ".join(_parameter(name, tool.parameters) for name in parameter_order(tool))
    returns = f" -> {_type(tool.output, tool.output, 3)}" if tool.output else ""
    about = _sentence(tool.description, 1_000 if detailed else 200)
    lines = [f"{tool.name}({parameters}){returns}" + (f"  # {about}" if about else "")]
    if detailed:
        notes = {name: one.get("description") for name, one in properties.items() if isinstance(one, dict)}
        lines += [f"  # {name}: {_sentence(note, 300)}" for name, note in notes.items() if note]
    return "\n".join(lines)


def _parameter(name: str, root: JsonObject) -> str:
    schema = root["properties"][name]
    written = f"{name}={_type(schema, root, 2)}"
    if name in root.get("required", ()):
        return written
    default = schema.get("default") if isinstance(schema, dict) else None
    return f"{written}?" if default is None else f"{written} (default {shorten(json.dumps(default), 60)})"


def _type(schema: Json, root: JsonObject, depth: int) -> str:
    kinds = (kind for option in alternatives(schema, root) for kind in _kinds(option, root, depth))
    return " | ".join(dict.fromkeys(kinds)) or "any"


def _kinds(schema: JsonObject, root: JsonObject, depth: int) -> list[str]:
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        shown = [json.dumps(choice, ensure_ascii=False) for choice in choices[:_SHOWN]]
        return shown + ["..."] * (len(choices) > _SHOWN)
    if depth and (fields := list(schema.get("properties", {}).items())[:_SHOWN]):
        return ["{" + ", ".join(f"{name}: {_type(one, root, depth - 1)}" for name, one in fields) + "}"]
    inner = _type(schema["items"], root, depth - 1) if depth and schema.get("items") else "any"
    names = _TYPES | {"array": "list" if inner == "any" else f"list[{inner}]"}
    return [names[kind] for kind in sorted(types_of(schema)) if kind in names]


def _sentence(text: str, limit: int) -> str:
    return shorten(" ".join(str(text).split()), limit)
