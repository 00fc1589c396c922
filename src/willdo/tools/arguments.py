"""A call's arguments against its tool's schema: what is wrong, and what code can repair."""

import json
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

from willdo.core.errors import InvalidInput
from willdo.core.limits import check_nesting
from willdo.core.values import Json, JsonObject, is_json, shorten
from willdo.tools.schemas import alternatives, types_of, validator
from willdo.tools.tool import Tool

if TYPE_CHECKING:
    from jsonschema import ValidationError

_PROBLEMS_TOLD = 8
_MORE_PARAMETERS = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf", "$ref", "if")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", str: "string"}


def check_arguments(tool: Tool, args: Json) -> JsonObject:
    """The same arguments, or `InvalidInput` with everything that is wrong with them."""
    if not isinstance(args, dict):
        raise InvalidInput(f"{tool.name}: the arguments must be an object of names and values.")
    if problems := argument_problems(tool, args):
        raise InvalidInput(f"{tool.name}: {' '.join(problems)}")
    if unsendable := [name for name, value in args.items() if not is_json([name, value])]:
        raise InvalidInput(f"{tool.name}: {unsendable[0]!r} holds NaN, infinity or half of a character.")
    return args


def argument_problems(tool: Tool, args: JsonObject, unknown: Collection[str] = ()) -> list[str]:
    """A sentence for each fault. The parameters in `unknown` are given, with values not known yet."""
    check_nesting(args, f"An argument of {tool.name}")
    return _problems(tool.parameters, {**dict.fromkeys(unknown), **args}, unknown)


def repair_arguments(tool: Tool, args: JsonObject) -> JsonObject:
    """What the caller meant, where only one reading is possible. A call that writes gets no guesses."""
    check_nesting(args, f"An argument of {tool.name}")
    repaired = _Repairer(tool.parameters, may_guess=not tool.may_write).fields(args, tool.parameters)
    strays, required = _strays(tool.parameters, repaired), tool.parameters.get("required", ())
    if tool.may_write or len(strays) != 1 or len(required) != 1 or required[0] in repaired:
        return repaired
    return repair_arguments(
        tool, {required[0] if name in strays else name: repaired[name] for name in repaired}
    )


def types_taken(tool: Tool, parameter: str) -> set[str]:
    """The JSON types of a parameter, apart from null. Empty if it names none."""
    options = alternatives(tool.parameters.get("properties", {}).get(parameter), tool.parameters)
    return {kind for option in options for kind in types_of(option)} - {"null"}


def filled_form(form: JsonObject, typed: JsonObject) -> JsonObject:
    """What a person typed into a form, as the types that it asks for, or `InvalidInput`."""
    check_nesting(typed, "The answer")
    values = _Repairer(form, may_guess=False).fields(typed, form)
    if problems := _problems(form, values):
        raise InvalidInput(" ".join(problems))
    if not is_json(values):
        raise InvalidInput("The answer holds NaN, infinity or half of a character.")
    return values


def _problems(schema: JsonObject, args: JsonObject, unknown: Collection[str] = ()) -> list[str]:
    strays = _strays(schema, args)
    known = {name: value for name, value in args.items() if name not in strays}
    problems = [_stray_problem(name, schema["properties"]) for name in strays[:_PROBLEMS_TOLD]]
    for error in _errors(schema, known):
        if len(problems) >= _PROBLEMS_TOLD:
            break
        if not _depends_on(error, unknown):
            problems.append(_explain(error))
    return problems


def _errors(schema: JsonObject, args: JsonObject) -> "Iterable[ValidationError]":
    from referencing.exceptions import Unresolvable

    try:
        yield from validator(schema).iter_errors(args)
    except (Unresolvable, RecursionError):
        raise InvalidInput("The tool's schema has a reference that leads nowhere.") from None


def _strays(schema: JsonObject, args: JsonObject) -> list[str]:
    """Most servers ignore a misspelt parameter in silence, so a list of them is taken to be complete."""
    if not schema.get("properties") or any(schema.get(key, False) is not False for key in _MORE_PARAMETERS):
        return []
    return [
        name for name in args if name not in schema["properties"] and name not in schema.get("required", ())
    ]


def _stray_problem(name: str, names: Collection[str]) -> str:
    name = shorten(str(name), 80)
    near = _near(name, names) or get_close_matches(name, names, n=1)
    advice = f"Did you mean {near[0]}?" if near else f"The parameters are {shorten(', '.join(names), 300)}."
    return f"{name} is not a parameter. {advice}"


def _depends_on(error: "ValidationError", unknown: Collection[str]) -> bool:
    if error.absolute_path:
        return error.absolute_path[0] in unknown
    return bool(unknown) and error.validator in ("anyOf", "oneOf", "not")


def _explain(error: "ValidationError") -> str:
    if error.context:
        # Of the alternatives, the one of the value's own type has the most to say.
        error = max(error.context, key=lambda inner: (len(inner.path), inner.validator != "type"))
    place = error.json_path.removeprefix("$").removeprefix(".")
    value = shorten(repr(error.instance), 80)
    cause = shorten(error.message.replace(repr(error.instance), value), 300)
    if error.validator == "enum" and isinstance(error.validator_value, list):
        near = get_close_matches(value.lower(), list(map(repr, error.validator_value)), n=1)
        cause += f". Did you mean {near[0]}?" if near else ""
    return (f"{place}: {cause}" if place else cause) + ("" if cause.endswith("?") else ".")


def _near(written: str, names: Iterable[str]) -> list[str]:
    """The names that differ only in case and punctuation, or else by a slip of the pen."""
    plain = {name: _plain(name) for name in names}
    typed = _plain(written[:200])
    if same := [name for name in plain if plain[name] == typed]:
        return same
    close = get_close_matches(typed, plain.values(), n=2, cutoff=0.82)
    # "q3" for "q4" is another value, not a slip.
    digits = re.findall(r"\d", typed)
    return [name for name in plain if plain[name] in close and re.findall(r"\d", name) == digits]


def _plain(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", name.strip()).casefold()


class _Repairer:
    def __init__(self, root: JsonObject, may_guess: bool) -> None:
        self._root = root
        self._may_guess = may_guess

    def fields(self, given: JsonObject, schema: JsonObject) -> JsonObject:
        properties = schema.get("properties", {})
        strays = _strays(schema, given) if self._may_guess else []
        repaired: JsonObject = {}
        for name, value in given.items():
            near = _near(name, properties) if name in strays[:_PROBLEMS_TOLD] else []
            if len(near) == 1 and near[0] not in given and near[0] not in repaired:
                name = near[0]
            options = alternatives(properties.get(name), self._root)
            if value is None and name not in schema.get("required", ()) and _refuse(options, "null"):
                continue
            repaired[name] = self._value(value, options)
        return repaired

    def _value(self, value: Json, options: list[JsonObject]) -> Json:
        if isinstance(value, str):
            value = _decoded(value, options) if _refuse(options, "string") else self._choice(value, options)
        elif type(value) is int and _refuse(options, "integer") and not _refuse(options, "string"):
            value = str(value)
        if _is_lone_item(value, options):
            value = [value]
        shapes = [option for option in options if _JSON_TYPES.get(type(value)) in types_of(option)]
        if len(shapes) == 1 and isinstance(value, dict):
            return self.fields(value, shapes[0])
        if len(shapes) == 1 and isinstance(value, list):
            item_options = alternatives(shapes[0].get("items"), self._root)
            return [self._value(item, item_options) for item in value]
        return value

    def _choice(self, value: str, options: list[JsonObject]) -> str:
        is_free_text = any("string" in types_of(option) and "enum" not in option for option in options)
        choices = [one for option in options for one in option.get("enum", ()) if isinstance(one, str)]
        if not self._may_guess or is_free_text or value in choices:
            return value
        near = _near(value, choices)
        # "inactive" looks like "active" and means the opposite, so a guess must begin as the value does.
        return near[0] if len(near) == 1 and _plain(near[0])[:2] == _plain(value)[:2] else value


def _refuse(options: list[JsonObject], kind: str) -> bool:
    """Whether the schemas name the types that they take, and this is not among them."""
    kinds = {one for option in options for one in types_of(option)}
    kinds |= {_JSON_TYPES.get(type(one), "null") for option in options for one in option.get("enum", ())}
    return bool(kinds) and kind not in kinds and not (kind == "integer" and "number" in kinds)


def _is_lone_item(value: Json, options: list[JsonObject]) -> bool:
    """One value where only a list is taken. Text with a separator in it might be a list itself."""
    is_one = type(value) is int or (isinstance(value, str) and bool(re.fullmatch(r"[^,;\[\n]+", value)))
    return is_one and {kind for option in options for kind in types_of(option)} - {"null"} == {"array"}


def _decoded(text: str, options: list[JsonObject]) -> Json:
    try:
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        check_nesting(value, "The value")
    except (ValueError, RecursionError):
        return text
    kind = "integer" if isinstance(value, float) and value.is_integer() else _JSON_TYPES.get(type(value))
    return text if kind is None or _refuse(options, kind) or not is_json(value) else value
