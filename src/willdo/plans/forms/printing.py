"""A step as a call line that reads back as the same step."""

import ast
import json
import keyword
import re
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.core.values import Json
from willdo.plans.forms.call_lines import STEP_KEYWORDS, THINK
from willdo.plans.forms.values import CONSTANTS, FUNCTIONS, Values
from willdo.plans.plan import Step
from willdo.plans.references import Reference, quoted, split

_TOOL = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(?:[.-][A-Za-z_][A-Za-z0-9_]*){0,8}")
_NOT_TOOLS = {THINK, "print", "ref", "range", *FUNCTIONS, *keyword.kwlist}
_METHODS = ("get", "join", "keys", "values", "startswith", "endswith")
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_PYTHON_FUNCTIONS = {written.partition("(")[0]: name for name, written in FUNCTIONS.items()}


def print_step(step: Step) -> str:
    call = f"{_tool(step.tool)}({', '.join(_arguments(step))})"
    condition = f" if {_value(step.when)}" if step.when else ""
    if step.for_each is not None:
        call = f"[{call} for item in {_value(step.for_each)}{condition}]"
    elif condition:
        call += f"{condition} else None"
    return f"{step.id} = {call}" if _is_name(step.id) else call


def _tool(name: str | None) -> str:
    if name is None:
        return THINK
    plain = _TOOL.fullmatch(name) and name not in _NOT_TOOLS and name.rpartition(".")[2] not in _METHODS
    return name if plain else _string(name)


def _arguments(step: Step) -> list[str]:
    after = [_value(str(Reference(quoted(id)))) for id in step.after]
    if step.tool is None:
        written = [_value(step.task or ""), *after]
    else:
        written = [*map(_value, step.positional), *_named(step)]
        written += [f"_task={_value(step.task)}"] if step.task else []
        written += [f"_after=[{', '.join(after)}]"] if after else []
    written += [f"_expect={_string(step.expect)}"] if step.expect else []
    return written if _is_name(step.id) else [*written, f"_id={_string(step.id)}"]


def _named(step: Step) -> list[str]:
    args = step.args or {}
    if all(quoted(name) == name and name not in STEP_KEYWORDS for name in args) and (args or not step.task):
        return [f"{name}={_value(value)}" for name, value in args.items()]
    return [] if step.args is None else [f"**{_value(args)}"]


def _value(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_string(key)}: {_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if not isinstance(value, str):
        return repr(value)
    # Much of JMESPath has no Python spelling, so a spelling is used only if it reads back the same.
    try:
        written = _text(split(value))
        if Values(lambda _: "").of(ast.parse(written, mode="eval").body) == value:
            return written
    except (InvalidInput, SyntaxError, ValueError, LookupError, RecursionError):
        pass
    return f"ref({_string(value)})"


def _text(parts: list[str | Reference]) -> str:
    if all(isinstance(part, str) for part in parts):
        return _string("".join(map(str, parts)))
    if len(parts) == 1 and isinstance(parts[0], Reference):
        return _python(parts[0].tree)
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(_string(part)[1:-1].replace("{", "{{").replace("}", "}}"))
        elif part.tree["type"] == "literal":
            pieces.append(str(part.tree["value"]))
        else:
            pieces.append("{" + _python(part.tree).replace('"', "'") + "}")
    return 'f"' + "".join(pieces) + '"'


def _python(node: Any, before: str = "") -> str:
    """Raises `LookupError` for what Python cannot say."""
    children, value = node["children"], node.get("value")
    match node["type"]:
        case "field" if before:
            return f"{before}.{value}" if _is_name(value) else f"{before}[{_string(value)}]"
        case "field" if _is_name(value):
            return str(value)
        case "index":
            return f"{before}[{value}]"
        case "slice":
            return (
                f"{before}[{':'.join('' if end is None else str(end) for end in children).removesuffix(':')}]"
            )
        case "subexpression" | "index_expression" | "projection":
            for child in children:
                before = before if child["type"] == "identity" else _python(child, before)
            return before
        case "literal":
            return _string(value) if isinstance(value, str) else repr(value)
        case "comparator":
            return f"{_python(children[0])} {_SIGNS[value]} {_python(children[1])}"
        case "and_expression" if children[1].get("children", [])[:1] == children[:1]:
            return _python(children[0])
        case "and_expression" | "or_expression":
            return f"{_python(children[0])} {node['type'].partition('_')[0]} {_python(children[1])}"
        case "not_expression":
            return f"not {_python(children[0])}"
        case "function_expression" if value == "contains":
            return f"{_python(children[1])} in {_python(children[0])}"
        case "function_expression":
            return f"{_PYTHON_FUNCTIONS[value]}({_python(children[0])})"
    raise LookupError(node["type"])


def _is_name(name: str) -> bool:
    return quoted(name) == name and not keyword.iskeyword(name) and name not in CONSTANTS


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
