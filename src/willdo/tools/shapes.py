"""The shape of a tool's results, as a JSON Schema: keys, types and formats, and never values."""

import re
from collections.abc import Sequence
from functools import reduce

from willdo.core.values import Json, JsonObject

_DEPTH = 6
_ROWS_READ = 30
_MOST_FIELDS = 40
_FIELD_NAME = re.compile(r"[@$_]{0,2}[^\W\d_]+(?:[_ -][^\W\d_]+){0,5}(?:_?\d{1,2})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_FORMATS = {
    "email": re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    "url": re.compile(r"https?://\S+"),
    "hh:mm": re.compile(r"\d\d:\d\d"),
    "number": re.compile(r"-?\d+\.\d+"),
}
_TYPES = {bool: "boolean", int: "integer", float: "number", type(None): "null"}


def is_field_name(key: str) -> bool:
    """An id, a date, an address or a sentence is a value, even where it serves as a key."""
    return len(key) <= 40 and key.count(" ") <= 2 and bool(_FIELD_NAME.fullmatch(key))


def shape_of(value: Json, depth: int = _DEPTH, is_row: bool = False) -> JsonObject:
    if isinstance(value, str):
        spelling = _format_of(value) if len(value) <= 2_000 else None
        return {"type": "string"} | ({"format": spelling} if spelling else {})
    if isinstance(value, list):
        rows = value[:_ROWS_READ] if depth else []
        alike = len(rows) > 1 and all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows)
        return {"type": "array"} | ({"items": _of_all(rows, depth - 1, alike)} if rows else {})
    if not isinstance(value, dict):
        return {"type": _TYPES[type(value)]}
    if not value or not depth:
        return {"type": "object"}
    names = [key for key in value if is_field_name(key)]
    # In {"Ann": 3, "Bo": 5} the keys are data. Only a table's rows repeat such keys as their fields.
    is_map = (
        not is_row
        and len({type(one) for one in value.values()}) == 1
        and not any(k[0].islower() for k in names)
    )
    if is_map or len(names) > _MOST_FIELDS or len(names) * 2 < len(value):
        return {
            "type": "object",
            "additionalProperties": _of_all(list(value.values())[:_ROWS_READ], depth - 1),
        }
    return {"type": "object", "properties": {name: shape_of(value[name], depth - 1) for name in names}}


def merged(known: JsonObject, seen: JsonObject) -> JsonObject:
    """A shape that covers both."""
    options: dict[str, JsonObject] = {}
    for one in (*known.get("anyOf", [known]), *seen.get("anyOf", [seen])):
        if one:
            kind = "number" if one["type"] == "integer" else one["type"]
            options[kind] = _merged_alike(options[kind], one) if kind in options else one
    return {"anyOf": list(options.values())} if len(options) > 1 else next(iter(options.values()), {})


def _merged_alike(known: JsonObject, seen: JsonObject) -> JsonObject:
    if known == seen:
        return known
    if known["type"] == "array":
        return {"type": "array", "items": merged(known.get("items", {}), seen.get("items", {}))}
    if known["type"] != "object":
        return {"type": "string" if known["type"] == "string" else "number"}
    old, new = known.get("properties", {}), seen.get("properties", {})
    values = [one["additionalProperties"] for one in (known, seen) if "additionalProperties" in one]
    if values or len(old | new) > _MOST_FIELDS:
        return {
            "type": "object",
            "additionalProperties": reduce(merged, [*values, *old.values(), *new.values()]),
        }
    return {
        "type": "object",
        "properties": {name: merged(old.get(name, {}), new.get(name, {})) for name in old | new},
    }


def _of_all(values: Sequence[Json], depth: int, are_rows: bool = False) -> JsonObject:
    return reduce(merged, (shape_of(one, depth, are_rows) for one in values))


def _format_of(text: str) -> str | None:
    if moment := _MOMENT.fullmatch(text):
        between, seconds, fraction, zone = moment.groups()
        clock = f"{between}hh:mm{':ss' * bool(seconds)}{'.fff' * bool(fraction)}" if between else ""
        return f"YYYY-MM-DD{clock}{'' if not zone else 'Z' if zone == 'Z' else '+hh:mm'}"
    return next((name for name, pattern in _FORMATS.items() if pattern.fullmatch(text)), None)
