"""Reading a tool's result: the value that its text holds, and what of it a prompt can hold."""

import json
from itertools import islice

from willdo.core.values import Json, as_text, shorten

_FIELDS_SHOWN = 20


def excerpt(result: Json, call_id: str, characters: int) -> str:
    """The whole text if it fits. Otherwise its shape, its beginning, and how to read the rest."""
    text = as_text(result)
    if len(text) <= characters:
        return text
    how = 'find="words" or start=N' if isinstance(result, str) else 'path="JMESPath"'
    advice = f'\n[Cut from {len(text):,} characters. More: results.query(id="{call_id}", {how})]'
    room = characters - len(advice)
    if room < 20:
        return shorten(text, max(characters, 1))
    heading = "" if isinstance(result, str) else shorten(f"Shape: {shape(result)}", room // 2) + "\n"
    return heading + shorten(text, room - len(heading)) + advice


def shape(value: Json, depth: int = 4) -> str:
    """Fields and sizes without the data, as in `{assets: [120 x {id: number, name: text}]}`."""
    if isinstance(value, dict):
        shown = islice(value.items(), _FIELDS_SHOWN if depth else 0)
        fields = [f"{shorten(key, 40)}: {shape(item, depth - 1)}" for key, item in shown]
        return "{" + ", ".join(fields + ["…"] * (len(value) > len(fields))) + "}"
    if isinstance(value, list):
        return (
            f"[{len(value)} x {shape(value[0], depth - 1)}]" if value and depth else f"[{len(value)} items]"
        )
    if isinstance(value, str):
        return "text"
    return "null" if value is None else "boolean" if isinstance(value, bool) else "number"


def parsed(text: str) -> Json:
    """The JSON value that a text holds, or else the text."""
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return text


def _finite(text: str) -> float:
    # A commit id such as 12e4567 would otherwise become infinity.
    number = float(text)
    if number - number != 0:
        raise ValueError(text)
    return number
