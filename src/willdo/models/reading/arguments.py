"""Reads a call's arguments, mending only what has one reading."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from willdo.core import limits
from willdo.core.values import Json, JsonObject

CUT_SHORT = "The reply ran out of room before the arguments were complete. Call again with shorter ones."
_UNREADABLE = "The arguments are not one complete JSON object. Call again."
_LONGEST_REPAIR = 200_000
_JSON_WORDS = {"true": True, "false": False, "null": None}
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\]|\\.)*+'?|[(\[{}\]),]""", re.DOTALL)


def read_arguments(text: str, *, cut_short: bool = False) -> JsonObject:
    """Raises `ValueError` with words for the model. Arguments that stop half-way are never completed."""
    text = text.strip()
    try:
        value = from_json(text, allow_inf_nan=False)
        if isinstance(value, str):
            value = from_json(value or "{}", allow_inf_nan=False)
    except ValueError:
        if cut_short:
            raise ValueError(CUT_SHORT) from None
        value = _repaired(text) if text else {}
    if not isinstance(value, dict | None):
        raise ValueError(_UNREADABLE)
    limits.check_nesting(value, "An argument")
    return value or {}


def read_literal(text: str) -> Json:
    """A value as JSON or Python writes it. Nothing is run."""
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    try:
        value = ast.literal_eval(_JsonWords().visit(ast.parse(text.strip(), mode="eval")))
        return from_json(json.dumps(value), allow_inf_nan=False)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("An argument is not a plain value. Put text in quotes, and call again.") from None


def bracketed(text: str, start: int) -> tuple[list[str], int] | None:
    """The comma-separated parts in the bracket at `start`, and its end. None if it never closes."""
    parts, part_start = [], start + 1
    for mark, depth in _marks(text, start):
        if depth == 0 or (depth == 1 and mark[0] == ","):
            parts.append(text[part_start : mark.start()].strip())
            part_start = mark.end()
        if depth == 0:
            return [part for part in parts if part], mark.end()
    return None


def _marks(text: str, start: int) -> Iterator[tuple[re.Match[str], int]]:
    depth = 0
    for mark in _TOKEN.finditer(text, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        yield mark, depth


def _repaired(text: str) -> Json:
    whole = bracketed(text, 0) if text.startswith("{") and len(text) <= _LONGEST_REPAIR else None
    if not whole or text[whole[1] :].strip("} \n"):
        raise ValueError(_UNREADABLE)
    text = text[: whole[1]]
    with suppress(ValueError):
        return read_literal(text)
    import json_repair

    try:
        return read_literal(json.dumps(json_repair.loads(text)))
    except (ValueError, RecursionError):
        raise ValueError(_UNREADABLE) from None


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node
