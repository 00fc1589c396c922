"""Putting results in the place of references. One that finds nothing fails, and says what is there."""

from collections.abc import Callable, Mapping
from typing import Any

from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from willdo.core.errors import InvalidInput
from willdo.core.limits import RESULT_CHARACTERS
from willdo.core.values import Json, as_text, shorten
from willdo.plans.references import Reference, map_strings, split
from willdo.plans.size import check_size

_NULL_MEANS_MISMATCH = {"projection", "value_projection", "filter_projection", "comparator"}
_CAN_GROW = {"multi_select_list", "multi_select_dict", "function_expression"}


def resolve(value: Json, scope: Mapping[str, Json], write: Callable[[Json], str] = as_text) -> Json:
    """The value with its references replaced. What they bring is never looked at again."""

    def fill(text: str) -> Json:
        parts = split(text)
        found = [part if isinstance(part, str) else _evaluate(part, scope) for part in parts]
        if len(parts) == 1 and write is as_text:
            return found[0]
        check_size(found, RESULT_CHARACTERS, shorten(text, 60))
        return "".join(p if isinstance(p, str) else write(one) for p, one in zip(parts, found, strict=True))

    resolved = map_strings(value, fill)
    check_size(resolved, 2 * RESULT_CHARACTERS, "What the step's references found")
    return resolved


def describe(value: Json) -> str:
    if isinstance(value, dict):
        return f"an object with the keys {shorten(', '.join(value), 400)}" if value else "an empty object"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return f"the text {shorten(value, 60)!r}" if isinstance(value, str) else as_text(value)


def _evaluate(reference: Reference, scope: Mapping[str, Json]) -> Json:
    search, shown = _StrictSearch(), shorten(str(reference), 200)
    try:
        value = search.visit(reference.tree, scope)
    except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        cause = search.first_miss() or shorten(str(error), 200)
        raise InvalidInput(f"{shown} cannot be worked out: {cause.rstrip('.')}.") from None
    if miss := search.first_miss():
        raise InvalidInput(f"{shown} found nothing: {miss}.")
    return value


class _StrictSearch(TreeInterpreter):
    """JMESPath gives null for whatever is missing. This notes each part that never found anything."""

    def __init__(self) -> None:
        super().__init__()
        self._misses: dict[int, str] = {}
        self._hits: set[int] = set()
        self._optional: set[int] = set()
        self._excused = 0

    def first_miss(self) -> str | None:
        return next((miss for node, miss in self._misses.items() if node not in self._hits), None)

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._optional.update(map(id, _optional_children(node)))
        optional = id(node) in self._optional
        self._excused += optional
        found = super().visit(node, *args, **kwargs)
        if found is not None:
            self._hits.add(id(node))
        elif not self._excused and id(node) not in self._misses and (miss := self._miss(node, args[0])):
            self._misses[id(node)] = miss
        self._excused -= optional
        if node["type"] in _CAN_GROW:
            check_size(found, RESULT_CHARACTERS, "its value")
        return found

    def _miss(self, node: Any, value: Json) -> str | None:
        kind, wanted = node["type"], node.get("value")
        if kind == "field" and not (isinstance(value, dict) and wanted in value):
            return f"there is no {wanted!r} in {describe(value)}"
        if kind == "index" and not (isinstance(value, list) and -len(value) <= wanted < len(value)):
            return f"there is no item {wanted} in {describe(value)}"
        if kind == "function_expression" and wanted != "not_null":
            return f"{wanted}() has no value for what it was given"
        if kind in _NULL_MEANS_MISMATCH and not self.first_miss():
            sides = node["children"][: 2 if kind == "comparator" else 1]
            met = " and ".join(describe(TreeInterpreter().visit(side, value)) for side in sides)
            return f"it cannot {'compare' if kind == 'comparator' else 'go through'} {met}"
        return None


def _optional_children(node: Any) -> Any:
    """Where an author says that something may be absent: before `||`, in a filter, in `not_null`."""
    if node["type"] == "or_expression":
        return node["children"][:1]
    if node["type"] == "filter_projection":
        return node["children"][2:]
    return node["children"] if node["type"] == "function_expression" and node["value"] == "not_null" else ()
