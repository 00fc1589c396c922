"""Building JMESPath expressions from a plan's values."""

import json

from willdo.core.values import Json
from willdo.plans.references import Reference, alone, map_strings, references_in, split

_TIGHT = {"field", "subexpression", "index_expression", "function_expression", "literal", "current"}


def reference(expression: str) -> str:
    return str(Reference(expression))


def expression(value: Json) -> str:
    """An expression that gives what the value would."""
    if whole := alone(value):
        return whole.expression
    if not any(references_in(value)):
        return _literal(map_strings(value, lambda text: "".join(map(str, split(text)))))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {expression(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(expression, value))}]"
    pieces = [_literal(p) if isinstance(p, str) else f"to_string({p.expression})" for p in split(value)]
    return f"join('', [{', '.join(pieces)}])"


def operand(value: Json) -> str:
    """The same, in brackets where what follows could bind to a part of it."""
    written = expression(value)
    tight = Reference(written).tree["type"] in _TIGHT and not any(mark in written for mark in "*?:")
    return written if tight and "[]" not in written else f"({written})"


def truth(value: Json) -> str:
    """An operand that is true where Python would say so: to JMESPath, zero is true."""
    kind = Reference(expression(value)).tree["type"]
    if kind in ("comparator", "not_expression", "and_expression", "or_expression"):
        return operand(value)
    return f"({operand(value)} && {operand(value)} != `0`)"


def negated(condition: Json) -> str:
    return reference(f"!{truth(condition)}")


def joined(conditions: list[Json], operator: str = "&&") -> str | None:
    if len(conditions) < 2:
        return reference(expression(conditions[0])) if conditions else None
    return reference(f" {operator} ".join(map(truth, conditions)))


def _literal(value: Json) -> str:
    if isinstance(value, str) and value.isprintable() and not {"'", "\\"} & set(value):
        return f"'{value}'"
    return "`" + json.dumps(value, ensure_ascii=False).replace("`", "\\u0060") + "`"
