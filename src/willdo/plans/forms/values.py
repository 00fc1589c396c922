"""Python expressions as a plan's values: literals stay, and everything else becomes a reference."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from willdo.core.limits import FAN_OUT
from willdo.core.values import Json, as_text
from willdo.plans.forms.expressions import expression, joined, negated, operand, reference, truth
from willdo.plans.forms.source import refuse, spelled
from willdo.plans.references import ITEM, Reference, alone, escape, join, quoted, split

FUNCTIONS = {
    "len": "length({})",
    "str": "to_string({})",
    "float": "to_number({})",
    "int": "floor(to_number({}))",
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "abs": "abs({})",
    "sorted": "sort({})",
    "list": "to_array({})",
}
COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
CONSTANTS: dict[str, Json] = {"true": True, "false": False, "null": None}
_METHODS = {"startswith": "starts_with", "endswith": "ends_with", "keys": "keys", "values": "values"}
TWO_BRANCHES = object()


class Values:
    def __init__(self, add_step: Callable[[ast.expr], str]) -> None:
        self.names: dict[str, Json] = {}
        self._add_step = add_step
        self._inside_map = False

    def of(self, node: ast.expr) -> Json:
        match node:
            case ast.Constant(str(text)):
                return escape(text)
            case ast.Constant(int() | float() | None as constant):
                return constant
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.of(item) for item in items]
            case ast.Dict(keys, items):
                return {self._key(k or node): self.of(item) for k, item in zip(keys, items, strict=True)}
            case ast.Name():
                return self._name(node)
            case ast.Attribute(base, field):
                return reference(f"{operand(self.of(base))}.{quoted(spelled(field))}")
            case ast.Subscript(base, index):
                return self._subscript(self.of(base), index)
            case ast.JoinedStr(pieces):
                return _text([self.of(piece) for piece in pieces])
            case ast.FormattedValue(inner, _, None) | ast.Await(inner):
                return self.of(inner)
            case ast.FormattedValue():
                raise refuse(node, "has a format, which a plan cannot apply. Remove what follows the colon.")
            case ast.BinOp(left, ast.Add(), right) if _is_text(node):
                return _text([self.of(left), self.of(right)])
            case ast.BinOp():
                raise refuse(node, "is arithmetic, which a plan cannot do. Write the value, or use a tool.")
            case _ if self.is_step(node):
                return reference(quoted(self._add_step(node)))
            case ast.Call():
                return self._function(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self._mapped(node)
        return self._logic(node)

    def is_step(self, node: ast.expr) -> bool:
        """Whether it calls a tool, once or for each item."""
        match node:
            case ast.ListComp(inner) | ast.GeneratorExp(inner) | ast.Await(inner):
                return self.is_step(inner)
            case ast.Call(ast.Name(name)):
                return name not in FUNCTIONS and name not in ("ref", "range")
            case ast.Call(ast.Attribute(ast.Name(name), method), _, keywords):
                is_method = method in ("get", "join", *_METHODS) and not keywords
                return not (is_method and name in self.names)
            case ast.Call(ast.Constant(str())):
                return True
            case ast.Call(ast.Attribute(base, method)):
                return method not in ("get", "join", *_METHODS) and dotted(base) is not None
        return False

    @contextmanager
    def looping(self, target: ast.expr, item: str = ITEM) -> Iterator[None]:
        if not isinstance(target, ast.Name):
            raise refuse(target, "unpacks each item. Use one name, as in `for item in`.")
        shadowed = {target.id: self.names[target.id]} if target.id in self.names else {}
        self.names[target.id] = reference(item)
        yield
        del self.names[target.id]
        self.names.update(shadowed)

    def _name(self, node: ast.Name) -> Json:
        value = self.names.get(node.id, CONSTANTS.get(node.id, reference(quoted(spelled(node.id)))))
        if value is TWO_BRANCHES:
            raise refuse(node, "depends on which branch ran. Use it inside each branch.")
        if self._inside_map and (whole := alone(value)) and whole.expression != "@":
            raise refuse(node, "cannot be used in a list that calls no tool. Use only the item there.")
        return value

    def _key(self, node: ast.expr) -> str:
        if not isinstance(node, ast.Constant) or not isinstance(node.value, str | int):
            raise refuse(node, "cannot be a key. Write the key in quotes.")
        return str(node.value)

    def _subscript(self, base: Json, index: ast.expr) -> str:
        match index:
            case ast.Constant(str(field)):
                return reference(f"{operand(base)}.{quoted(field)}")
            case ast.Slice(lower, upper, step):
                ends = ":".join(str(self._whole(end)) if end else "" for end in (lower, upper, step))
                return reference(f"{operand(base)}[{ends.removesuffix(':')}]")
        return reference(f"{operand(base)}[{self._whole(index)}]")

    def _whole(self, node: ast.expr) -> int:
        if type(number := self.of(node)) is not int:
            raise refuse(node, "must be a whole number that is written out.")
        return number

    def _function(self, node: ast.Call) -> Json:
        match node.func, node.args if not node.keywords else None:
            case ast.Name("ref"), [ast.Constant(str(text))]:
                return text
            case ast.Name("range"), [*ends] if 0 < len(ends) < 3:
                return list(range(*map(self._whole, ends))[: FAN_OUT + 1])
            case ast.Name(name), [only] if name in FUNCTIONS:
                return reference(FUNCTIONS[name].format(expression(self.of(only))))
            case ast.Attribute(glue, "join"), [items]:
                texts = f"map(&to_string(@), {expression(self.of(items))})"
                return reference(f"join({expression(self.of(glue))}, {texts})")
            case ast.Attribute(base, "get"), [key, *default] if len(default) < 2:
                found = [self._subscript(self.of(base), key), *map(self.of, default)]
                return reference(f"not_null({', '.join(map(expression, found))})")
            case ast.Attribute(base, method), [*rest] if method in _METHODS:
                given = ", ".join(expression(self.of(one)) for one in (base, *rest))
                return reference(f"{_METHODS[method]}({given})")
        raise refuse(node, "is not something that a plan can work out. Use a tool, or think(...).")

    def _mapped(self, node: ast.ListComp | ast.GeneratorExp) -> str:
        if len(node.generators) > 1:
            raise refuse(node, "has two loops. Use one.")
        loop, was_inside = node.generators[0], self._inside_map
        items = operand(self.of(loop.iter))
        with self.looping(loop.target, "@"):
            self._inside_map = True
            each, tests = expression(self.of(node.elt)), [truth(self.of(test)) for test in loop.ifs]
            self._inside_map = was_inside
        return reference(f"map(&{each}, {items}{'[?' + ' && '.join(tests) + ']' if tests else ''})")

    def _logic(self, node: ast.expr) -> Json:
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [right]):
                contains = f"contains({expression(self.of(right))}, {expression(self.of(left))})"
                return reference(contains if isinstance(test, ast.In) else f"!{contains}")
            case ast.Compare(left, [test], [right]):
                sign = COMPARISONS.get(type(test), "==" if isinstance(test, ast.Is) else "!=")
                return reference(f"{operand(self.of(left))} {sign} {operand(self.of(right))}")
            case ast.BoolOp(ast.And(), sides):
                return joined([self.of(side) for side in sides])
            case ast.BoolOp(ast.Or(), sides):
                return _either([self.of(side) for side in sides])
            case ast.UnaryOp(ast.Not(), inner):
                return negated(self.of(inner))
            case ast.IfExp(test, yes, no) if not any(map(self.is_step, _expressions(yes, no))):
                chosen = f"[{expression(self.of(yes))}] || [{expression(self.of(no))}]"
                return reference(f"({truth(self.of(test))} && {chosen})[0]")
        raise refuse(node, "cannot be part of a plan. Use values, earlier results and tool calls.")


def dotted(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name):
            return spelled(name)
        case ast.Attribute(base, name) if start := dotted(base):
            return f"{start}.{spelled(name)}"
    return None


def _expressions(*nodes: ast.expr) -> Iterator[ast.expr]:
    return (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.expr))


def _either(sides: list[Json]) -> str:
    """Python's `or`: the first side that is true, else the last."""
    tries = [f"{truth(side)} && {operand(side)}" for side in sides[:-1]]
    if all(Reference(expression(side)).tree["type"] == "comparator" for side in sides):
        tries = list(map(operand, sides[:-1]))
    return reference(" || ".join([*tries, operand(sides[-1])]))


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _is_text(right) or _is_text(left)
        case ast.Constant(str()) | ast.JoinedStr() | ast.Call(ast.Name("str")):
            return True
    return False


def _text(pieces: list[Json]) -> str:
    """Pieces run together. An f-string of one reference is text, whatever that reference finds."""
    parts: list[str | Reference] = []
    for piece in pieces:
        if isinstance(piece, dict | list):
            parts.append(Reference(expression(piece)))
        else:
            parts += split(as_text(piece))
    if len(parts) == 1 and isinstance(parts[0], Reference):
        return reference(f"to_string({parts[0].expression})")
    return join(parts)
