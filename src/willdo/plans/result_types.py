"""The type of a `think` result: declared with `_returns`, or inferred from how the plan uses the result."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.core.values import Json, JsonObject, shorten
from willdo.plans import syntax
from willdo.plans.plan import Plan
from willdo.plans.references import Reference, alone, split
from willdo.tools.results import json_or_text
from willdo.tools.schemas import TEXT, list_of, object_of, parameter_types, parse_form_values
from willdo.tools.tool import Tool

BOOLEAN, NUMBER, LIST = {"type": "boolean"}, {"type": "number"}, {"type": "array"}
_DATE = {"type": "string", "format": "YYYY-MM-DD", "pattern": r"^\d{4}-\d\d-\d\d$"}
_MOMENT = {"type": "string", "format": "YYYY-MM-DDThh:mm", "pattern": r"^\d{4}-\d\d-\d\d"}
_NAMED: dict[str, JsonObject] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean", "array", "object")},
    "str": TEXT,
    "int": {"type": "integer"},
    "float": NUMBER,
    "bool": BOOLEAN,
    "list": LIST,
    "dict": {"type": "object"},
    "date": _DATE,
    "datetime": _MOMENT,
}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_KEEPS_TEXT = ("lower", "upper", "casefold", "strip")
_OTHER = "other"
_TEST: JsonObject = {"type": "boolean", "description": "It is only tested, which any type allows."}


def declared_schema(written: str) -> JsonObject:
    try:
        return _declared(ast.parse(written, mode="eval").body)
    except (SyntaxError, ValueError):
        examples = 'bool, int, float, str, date, list[str], {"name": str} or ["low", "high"]'
        raise InvalidInput(
            f"{shorten(written, 60)} is not a result type. Use one such as {examples}."
        ) from None


def _declared(node: ast.expr) -> JsonObject:
    match node:
        case ast.Name(name) if name in _NAMED:
            return _NAMED[name]
        case ast.Constant(str(text)):
            return _declared(ast.parse(text, mode="eval").body)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return {"anyOf": [_declared(inner), {"type": "null"}]}
        case ast.Subscript(ast.Name("dict")):
            return _NAMED["dict"]
        case ast.Subscript(ast.Name("Literal"), choices):
            return {
                "enum": list(ast.literal_eval(choices))
                if isinstance(choices, ast.Tuple)
                else [ast.literal_eval(choices)]
            }
        case ast.Subscript(ast.Name("list"), inner) | ast.List([ast.Name() | ast.Dict() as inner]):
            return list_of(_declared(inner))
        case ast.List([_, *_]) | ast.Tuple([_, *_]):
            return {"enum": list(ast.literal_eval(node))}
        case ast.Dict(keys, values) if all(keys):
            names = [str(ast.literal_eval(key)) for key in keys if key]
            return object_of(dict(zip(names, map(_declared, values), strict=True)), names)
    raise ValueError


def read_result(text: str, schema: JsonObject) -> Json:
    """A model's reply as a value of this type, or `InvalidInput`. With no type, only JSON is data."""
    text = text.strip()
    bare = text.partition("\n")[2].removesuffix("```").strip() if text.startswith("```") else text
    value = json_or_text(bare)
    if not schema:
        return value if value is None or isinstance(value, dict | list | bool) else text
    if "anyOf" in schema:
        return None if bare.casefold() in ("null", "none") else read_result(text, schema["anyOf"][0])
    if schema.get("type") == "string":
        value = value if value is None or isinstance(value, str) else text
    elif schema.get("type") == "boolean" or "enum" in schema:
        value = _choice(bare, schema.get("enum", [True, False]))
    elif isinstance(value, str) and schema["type"] in ("array", "object"):
        import json_repair

        value = json_repair.loads(bare) if re.search(r"[\[{]", bare) else None
    # The rules for forms would take any sentence for a list of one.
    if isinstance(value, str) and schema.get("type") == "array":
        raise InvalidInput("It is not a list.")
    return parse_form_values(object_of({"result": schema}, ["result"]), {"result": value})["result"]


def _choice(text: str, choices: Sequence[Json]) -> Json:
    """The choice that the reply is, or that it opens with before it gives a reason."""
    for said in (text, re.split(r"[.,:;!\n]| \W ", text, maxsplit=1)[0]):
        said = said.strip(" \t\"'`*.").casefold()
        for choice in choices:
            spelled = (choice if isinstance(choice, str) else json.dumps(choice)).casefold()
            if said == spelled or _TRUTHS.get(said, said) is _TRUTHS.get(spelled):
                return choice
    return text


class Uses:
    """Infers a value's type from what a plan does with it."""

    def __init__(self, plan: Plan, tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._parents: dict[ast.AST, ast.AST] = {}
        self._reads: dict[str, list[ast.expr]] = defaultdict(list)
        self._references: dict[str, list[tuple[ast.Call, Reference]]] = defaultdict(list)
        for node in (node for step in plan.steps for node in ast.walk(step.tree)):
            self._parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._reads[syntax.decode(node.id)].append(node)
            elif isinstance(node, ast.Call) and (text := syntax.reference_in(node)):
                for part in (part for part in split(text) if isinstance(part, Reference)):
                    for name in part.names():
                        self._references[name].append((node, part))

    def of_name(self, name: str, seen: frozenset[str] = frozenset()) -> JsonObject:
        """Empty where the plan does not say."""
        return _final(_joined(list(self._of_name(name, seen))))

    def of_call(self, call: ast.expr) -> JsonObject:
        return _final(self._of_node(call, frozenset()))

    def _of_name(self, name: str, seen: frozenset[str]) -> Iterator[JsonObject]:
        if name not in seen:
            yield from (self._of_node(node, seen | {name}) for node in self._reads[name])
            for node, reference in self._references[name]:
                whole = self._of_node(node, seen | {name}) if alone(syntax.reference_in(node)) else TEXT
                yield _through(reference.tree, name, whole)

    def _of_node(self, node: ast.expr, seen: frozenset[str]) -> JsonObject:
        parent: Any = self._parents.get(node)
        outer: Any = self._parents.get(parent)
        match parent:
            case ast.Assign([ast.Name(name)]):
                return _joined(list(self._of_name(syntax.decode(name), seen)))
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test) if (
                test is node
            ):
                return _TEST
            case ast.For(target, items) | ast.comprehension(target, items) if items is node:
                name = syntax.decode(target.id) if isinstance(target, ast.Name) else ""
                return list_of(self.of_name(name, seen))
            case ast.comprehension():
                return _TEST
            case ast.BoolOp() | ast.IfExp():
                return self._of_node(parent, seen)
            case ast.ListComp() | ast.GeneratorExp():
                return dict(self._of_node(parent, seen).get("items", {}))
            case ast.Compare(left, [test], [right]):
                return _compared(right if left is node else left, test)
            case ast.BinOp(_, ast.Sub() | ast.Mult() | ast.Div() | ast.FloorDiv()):
                return NUMBER
            case ast.BinOp(left, _, right):
                return (
                    NUMBER
                    if type(getattr(right if left is node else left, "value", "")) in (int, float)
                    else {}
                )
            case ast.Attribute(_, method) if isinstance(outer, ast.Call) and outer.func is parent:
                return self._of_method(method, outer, seen)
            case ast.Attribute(_, field) | ast.Subscript(_, ast.Constant(str(field))):
                return object_of(
                    {syntax.decode(field): _final(self._of_node(parent, seen))}, [syntax.decode(field)]
                )
            case ast.Subscript(holder, ast.Constant() | ast.UnaryOp()) if holder is node:
                return list_of(_final(self._of_node(parent, seen)))
            case ast.FormattedValue(_, _, ast.JoinedStr([ast.Constant(str(spec))])) if spec.endswith("f"):
                return NUMBER
            case ast.FormattedValue():
                return TEXT | {"description": "It is only written out, which any type allows."}
            case ast.keyword(str(parameter)) if tool := self._tools.get(syntax.called_name(outer) or ""):
                kinds = parameter_types(tool, syntax.decode(parameter))
                return {"type": kinds.pop()} if len(kinds) == 1 else {}
            case ast.Call(function) if function is not node:
                return _taken_by(syntax.called_name(parent) or getattr(function, "attr", ""))
        return {}

    def _of_method(self, method: str, call: ast.Call, seen: frozenset[str]) -> JsonObject:
        match method, call.args:
            case "get", [ast.Constant(str(field)), *_]:
                return object_of({field: {}})
            case "startswith", [start]:
                return _compared(start, ast.Eq())
        after = self._of_node(call, seen) if method in _KEEPS_TEXT else {}
        return after if "enum" in after else TEXT if hasattr(str, method) else {}


def _taken_by(function: str) -> JsonObject:
    takers = {
        "int": _NAMED["int"],
        "float": NUMBER,
        "round": NUMBER,
        "sum": list_of(NUMBER),
        "join": list_of(TEXT),
    }
    takers |= {"date.fromisoformat": _DATE, "datetime.fromisoformat": _MOMENT, "json.loads": TEXT}
    return takers.get(function, LIST if function in ("sorted", "set", "enumerate", "zip") else {})


def _compared(other: ast.expr, test: ast.cmpop) -> JsonObject:
    try:
        value = (
            {"true": True, "false": False}[other.id]
            if isinstance(other, ast.Name)
            else ast.literal_eval(other)
        )
    except (KeyError, ValueError):
        return {}
    return _beside(value, is_ordering=isinstance(test, ast.Lt | ast.LtE | ast.Gt | ast.GtE))


def _beside(value: Json, is_ordering: bool) -> JsonObject:
    """The type of what is compared with this constant."""
    if isinstance(value, bool):
        return BOOLEAN
    if isinstance(value, int | float):
        return NUMBER
    values = list(value) if isinstance(value, list | tuple | set) else [value]
    is_choice = values and all(isinstance(one, str) and one for one in values) and not is_ordering
    return {"enum": values} if is_choice else {}


def _through(tree: Any, name: str, whole: JsonObject) -> JsonObject:
    """The type of `name`, given the type of a JMESPath expression over it."""
    children = tree["children"]
    match tree["type"]:
        case "field":
            return whole if tree["value"] == name else {}
        case "subexpression" if all(child["type"] == "field" for child in children[1:]):
            for child in reversed(children[1:]):
                whole = object_of({child["value"]: _final(whole)}, [child["value"]])
            return _through(children[0], name, whole)
        case "comparator" if children[1]["type"] == "literal":
            return _through(
                children[0], name, _beside(children[1]["value"], tree["value"] not in ("eq", "ne"))
            )
        case "not_expression" | "and_expression" | "or_expression":
            return _joined([_through(child, name, whole) for child in children])
        case "projection" | "filter_projection" | "index_expression":
            return _through(children[0], name, LIST)
    return {}


def _joined(uses: Sequence[JsonObject]) -> JsonObject:
    """One type for all of a value's uses. A use that any type allows gives way to one that needs a type."""
    strict = [one for one in uses if one and "description" not in one]
    if not strict:
        return _TEST if uses and all(one is _TEST for one in uses) else {}
    if all("enum" in one for one in strict):
        return {"enum": list(dict.fromkeys(choice for one in strict for choice in one["enum"]))}
    if objects := [one for one in strict if "properties" in one]:
        names = dict.fromkeys(name for one in objects for name in one["properties"])
        fields = {name: _joined([one["properties"].get(name, {}) for one in objects]) for name in names}
        return object_of(fields, dict.fromkeys(name for one in objects for name in one.get("required", ())))
    return next(one for one in strict if "enum" not in one)


def _final(schema: JsonObject) -> JsonObject:
    """The choices that a plan tests for are not all there are, so the model gets one for the rest."""
    if "enum" not in schema:
        return {key: value for key, value in schema.items() if key != "description"}
    choices, spelled = schema["enum"], [choice.casefold() for choice in schema["enum"]]
    if all(one in _TRUTHS for one in spelled):
        opposites = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
        return {"enum": choices + [opposites[one] for one in spelled if opposites[one] not in spelled]}
    return {"enum": choices + [_OTHER] * (_OTHER not in spelled)}
