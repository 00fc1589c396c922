"""A handler's parameters as a JSON Schema, read from its `run` function without running anything."""

import ast
import json
import re
from contextlib import suppress

from willdo.core.errors import InvalidInput
from willdo.core.limits import check_nesting
from willdo.core.values import JsonObject, is_json
from willdo.skills.folder import HANDLER

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "dict": "object", "none": "null"}
_EXAMPLE = "as in `def run(city: str, days: int = 3) -> dict:`"


def parameters_of(code: str) -> JsonObject:
    run = functions_of(code, HANDLER).get("run")
    if run is None or run.args.vararg or run.args.kwarg or run.args.posonlyargs:
        raise InvalidInput(f"{HANDLER} needs a plain function `run` with named parameters, {_EXAMPLE}.")
    given = run.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
    parameters = list(zip(given.args + given.kwonlyargs, defaults, strict=True))
    described = dict(
        re.findall(r"^[ \t]*(\w+)(?: \([^)\n]*\))?: +(.+)$", ast.get_docstring(run) or "", re.MULTILINE)
    )
    schema = {
        "type": "object",
        "properties": {
            one.arg: _property(one, default, described.get(one.arg)) for one, default in parameters
        },
        "required": [one.arg for one, default in parameters if default is None],
        "additionalProperties": False,
    }
    check_nesting(schema, "A type in `run`")
    if not is_json(schema):
        raise InvalidInput("A default, Literal or docstring of `run` holds what JSON cannot carry.")
    return schema


def functions_of(code: str, file: str) -> dict[str, ast.FunctionDef]:
    try:
        return {node.name: node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)}
    except SyntaxError as error:
        raise InvalidInput(f"{file}, line {error.lineno}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise InvalidInput(f"{file} is not Python, or is nested too deeply.") from None


def _property(parameter: ast.arg, default: ast.expr | None, description: str | None) -> JsonObject:
    try:
        schema = _schema(parameter.annotation)
    except (LookupError, RecursionError):
        raise InvalidInput(
            f"Give `{parameter.arg}` of `run` a type: str, int, float, bool, list, dict or Literal, "
            f"{_EXAMPLE}."
        ) from None
    if default is not None:
        with suppress(ValueError, TypeError):
            schema["default"] = json.loads(json.dumps(ast.literal_eval(default), allow_nan=False))
    return schema | ({"description": description} if description else {})


def _schema(annotation: ast.expr | None) -> JsonObject:
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return {"anyOf": [_schema(left), _schema(right)]}
        case ast.Subscript(outer, ast.Tuple(inner)):
            return _generic(_name(outer), inner)
        case ast.Subscript(outer, only):
            return _generic(_name(outer), [only])
    if (name := _name(annotation)) in ("any", "object"):
        return {}
    return {"type": _TYPES[name]} | ({"items": {}} if name == "list" else {})


def _generic(name: str, inner: list[ast.expr]) -> JsonObject:
    match name, inner:
        case "list", [item]:
            return {"type": "array", "items": _schema(item)}
        case "dict", [_, value]:
            return {"type": "object", "additionalProperties": _schema(value)}
        case "optional", [value]:
            return {"anyOf": [_schema(value), {"type": "null"}]}
        case "literal", _:
            values = [one.value for one in inner if isinstance(one, ast.Constant)]
            if len(values) == len(inner) and all(isinstance(value, str | int) for value in values):
                return {"enum": values}
    raise LookupError(name)


def _name(node: ast.expr | None) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name.lower()
        case ast.Constant(None):
            return "none"
    raise LookupError(node)
