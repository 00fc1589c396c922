"""Rewrites a step's Python so that it runs in the sandbox, using the helpers of `prelude.py`.

Tools often return a page, which is an object around one list of rows. A model may use a page as if it were
that list, so `with_rows_named` rewrites such uses too.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any

from willdo.core.values import Json, JsonObject
from willdo.plans import syntax
from willdo.plans.plan import STEP_KEYWORDS, Plan, Step
from willdo.plans.references import names_in, sole_reference
from willdo.tools.results import shape_of

_ARITHMETIC = {ast.Add: "_add", ast.Sub: "_subtract", ast.Mult: "_multiply"}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_SETS_WALL_CLOCK = ("datetime", "combine", "replace")
_KEEPS_INSTANT = ("astimezone", "fromtimestamp", "now")
TAKES_ROWS = ("len", "sorted", "list", "min", "max", "sum", "enumerate", "reversed", "any", "all", "bool")


class Rewriter(ast.NodeTransformer):
    """A call of a tool or of the model becomes a request to the host, under its call site's number."""

    def __init__(
        self, tools: Collection[str], register: Callable[[ast.Call], int], written: Mapping[str, str]
    ) -> None:
        self._tools = tools
        self._register = register
        self._written = written
        self._depth = 0

    def source(self, node: ast.AST) -> str:
        return ast.unparse(ast.fix_missing_locations(self.visit(node)))

    def requests(self, value: ast.expr) -> str:
        """Returns code that evaluates a call step's arguments, and leaves the calls to the host."""
        match value:
            case ast.IfExp(test, ast.Call() as call):
                once = ast.List([self.request(call)], ast.Load())
                found: ast.expr = ast.IfExp(_call("_rows", self.visit(test)), once, ast.Constant(None))
            case ast.ListComp(ast.Call() as call, [loop]):
                loop = self.visit(loop)
                loop.iter = _call("_items", loop.iter)
                found = ast.ListComp(self.request(call), [loop])
            case ast.Call():
                found = ast.List([self.request(value)], ast.Load())
        return ast.unparse(ast.fix_missing_locations(_call("_send", found)))

    def request(self, call: ast.Call) -> ast.expr:
        """What the host needs to make a call: its site, its arguments, and what the model is to see."""
        site = self._register(call)
        special = {one.arg: one.value for one in call.keywords if one.arg in STEP_KEYWORDS}
        named = [(one.arg and syntax.decode(one.arg), one.value) for one in call.keywords]
        named = [(name, value) for name, value in named if name not in STEP_KEYWORDS]
        fields = {"site": ast.Constant(site), "args": self._object(named)}
        if syntax.is_think(call):
            task, *shown = call.args
            data = self._object([*((label_of(one), one) for one in shown), *named])
            fields = {"site": fields["site"], "task": self.visit(task), "data": data}
        elif "_task" in special and not named:
            after = special.get("_after", ast.List([], ast.Load()))
            shown = after.elts if isinstance(after, ast.List | ast.Tuple) else [after]
            data = self._object([(label_of(one), one) for one in shown])
            fields = {"site": fields["site"], "task": self.visit(special["_task"]), "data": data}
        return ast.Dict([ast.Constant(name) for name in fields], list(fields.values()))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if syntax.is_call_site(node, self._tools):
            return _host("call", self.request(node))
        if (text := syntax.reference_in(node)) is not None:
            scope = self._object([(name, ast.Name(name, ast.Load())) for name in names_in(text)])
            written = {name: self._written[name] for name in names_in(text) if name in self._written}
            return _host("ref", ast.List([ast.Constant(text), scope, _expression(repr(written))], ast.Load()))
        name = syntax.called_name(node) or ""
        if name in syntax.CONTROL_FUNCTIONS:
            options = self._object([(one.arg, one.value) for one in node.keywords])
            values = self._object([(label_of(one), one) for one in node.args])
            return _host(name, ast.List([values, options], ast.Load()))
        return self._plain_call(node, name)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        """An answer that the code does not keep can only be meant for the planner."""
        if isinstance(node.value, ast.Call) and syntax.called_name(node.value) == "ask":
            node.value.keywords.append(ast.keyword("for_planner", ast.Constant(True)))
        return self.generic_visit(node)

    def _plain_call(self, node: ast.Call, name: str) -> ast.expr:
        if name == "str" and len(node.args) == 1 and (text := self._as_written(node.args[0])):
            return text
        node.args = [self.visit(one) for one in node.args]
        node.keywords = [self.visit(one) for one in node.keywords]
        if name in TAKES_ROWS and node.args and not isinstance(node.args[0], ast.Starred):
            node.args[0] = _call("_rows", node.args[0])
        elif name == "next" and node.args:
            # In the sandbox a generator expression is a list.
            node.args[0] = _call("_iter", node.args[0])
        if isinstance(node.func, ast.Attribute) and not _is_from_datetime_module(node.func):
            node.func.value, last = self.visit(node.func.value), node.func.attr
            if not hasattr(dict, last) and not hasattr(Counter, last):
                node.func.value = _call("_not_an_object", node.func.value, ast.Constant(last))
            if last == "isocalendar":
                return _call("_isocalendar", node.func.value)
        else:
            last = name.rpartition(".")[2]
            node.func = _from_module(last) if isinstance(node.func, ast.Attribute) else self.visit(node.func)
        if last in _SETS_WALL_CLOCK or last in _KEEPS_INSTANT:
            return _call("_zoned", node, ast.Constant(last in _SETS_WALL_CLOCK))
        return node

    def visit_Attribute(self, node: ast.Attribute, required: bool = False) -> ast.expr:
        if _is_from_datetime_module(node):
            return _from_module(node.attr)
        if isinstance(node.value, ast.Name) and node.value.id == "str":
            return _expression(f"lambda text, *more: text.{node.attr}(*more)")
        row, name = self.visit(node.value), ast.Constant(syntax.decode(node.attr))
        if not isinstance(node.ctx, ast.Load):
            return ast.Subscript(row, name, node.ctx)
        return _call("_field", row, name, _expression(f"lambda row: row.{node.attr}"), ast.Constant(required))

    def visit_Subscript(self, node: ast.Subscript, required: bool = False) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and isinstance(node.slice, ast.Constant):
            if isinstance(node.slice.value, str):
                return _call("_key", node.value, node.slice, ast.Constant(required))
            node.value = _call("_rows", node.value)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """Python 3.11 cannot write out an f-string whose braces hold the quotes that rewriting adds."""
        pieces = ast.List([self.visit(piece) for piece in node.values], ast.Load())
        return ast.Call(ast.Attribute(ast.Constant(""), "join", ast.Load()), [pieces], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        if not node.format_spec and (text := self._as_written(node.value)):
            return text
        value = self._required(node.value)
        if node.conversion != -1:
            value = _call("_str" if node.conversion == ord("s") else "_repr", value)
        return _call("_format", value, self.visit(node.format_spec) if node.format_spec else ast.Constant(""))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        helper = _ARITHMETIC.get(type(node.op))
        return _call(helper, node.left, node.right) if helper else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name) or not isinstance(node.op, ast.Add | ast.Sub):
            return node
        before, adds = ast.Name(node.target.id, ast.Load()), ast.Constant(isinstance(node.op, ast.Add))
        return ast.Assign([node.target], _call("_in_place", before, node.value, adds))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        if not all(isinstance(test, (*_ORDERINGS, ast.Eq, ast.NotEq)) for test in node.ops) or any(
            isinstance(side, ast.Constant) and not isinstance(side.value, str) for side in sides
        ):
            return node
        # Each side is evaluated once, and only if the comparisons before it held.
        rest: ast.expr | None = None
        for place, test in reversed(list(enumerate(node.ops))):
            left, right = _expression(f"_side{place}"), _expression(f"_side{place + 1}")
            check = _lambda(["a", "b"], ast.Compare(_expression("a"), [test], [_expression("b")]))
            ordering = ast.Constant(isinstance(test, _ORDERINGS))
            if len(node.ops) == 1:
                return _call("_compare", *sides, check, ordering)
            holds = _call("_compare", left, right, check, ordering)
            both = ast.BoolOp(ast.And(), [holds, rest]) if rest else holds
            rest = ast.Call(_lambda([f"_side{place + 1}"], both), [sides[place + 1]], [])
        return ast.Call(_lambda(["_side0"], rest or node), [sides[0]], [])

    def _visit_comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> ast.AST:
        """If each item makes exactly one call, all the arguments are evaluated first and sent together."""
        results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        only_filter = node.generators[-1].ifs[-1:]
        sites = syntax.call_sites(node, self._tools)
        sites = [one for one in sites if one not in set(ast.walk(node.generators[0].iter))]
        in_filter = len(sites) == 1 and any(_always_reaches(test, sites[0]) for test in only_filter)
        if len(sites) != 1 or not (in_filter or any(_always_reaches(one, sites[0]) for one in results)):
            return self.generic_visit(node)
        names = [name for loop in node.generators for name in syntax.names_assigned(loop.target)]
        variables = [_expression(syntax.encode(name)) for name in dict.fromkeys(names)]
        tests = [node.generators[-1].ifs.pop()] if in_filter else []
        loops = [self.visit(loop) for loop in node.generators]
        row = ast.List([*variables, self.request(sites[0])], ast.Load())
        node.generators = [ast.comprehension(ast.Name("rows", ast.Store()), ast.Constant(None), tests, 0)]
        self.generic_visit(_Replacer(sites[0], _Result()).visit(node))
        node.generators[0].target = ast.List([*variables, _expression("_result")], ast.Store())
        node.generators[0].iter = _call("_calls", ast.ListComp(row, loops))
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def visit__Result(self, node: ast.AST) -> ast.AST:
        return _expression("_result")

    def _visit_loop(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _call("_looped", node.iter)
        return node

    visit_For = visit_comprehension = _visit_loop

    def _visit_test(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = _call("_rows", node.test)
        return node

    visit_If = visit_IfExp = visit_While = _visit_test

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        node.operand = _call("_rows", node.operand) if isinstance(node.op, ast.Not) else node.operand
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        """The host ends the code with an exception that is no `Exception`, and that must get through."""
        if node.type is None or ast.unparse(node.type) == "BaseException":
            node.type = ast.Name("Exception", ast.Load())
        node.name = node.name and syntax.encode(node.name)
        return self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        removals: list[ast.stmt] = []
        for target in map(self.visit, node.targets):
            if isinstance(target, ast.Subscript):
                removals.append(ast.Expr(ast.Call(ast.Attribute(target.value, "pop"), [target.slice], [])))
        return removals or [ast.Pass()]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name, node.returns = syntax.encode(node.name), None
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if self._depth:
            return self.generic_visit(node)
        return ast.Expr(self.visit(_call("exit", *([node.value] if node.value else []))))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([self.visit(node.target)], self.visit(node.value)) if node.value else ast.Pass()

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(syntax.encode(node.arg))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(syntax.encode(syntax.decode(node.id)), node.ctx)

    def _object(self, fields: list[Any]) -> ast.expr:
        keys = [None if name is None else ast.Constant(name) for name, _ in fields]
        return ast.Dict(list(keys), [self._required(value) for _, value in fields])

    def _required(self, node: ast.expr) -> ast.expr:
        """A field that only some rows have reads as None, but must not go into a call or a text as that."""
        if isinstance(node, ast.Attribute):
            return self.visit_Attribute(node, required=True)
        if isinstance(node, ast.Subscript):
            return self.visit_Subscript(node, required=True)
        rewritten: ast.expr = self.visit(node)
        return rewritten

    def _as_written(self, node: ast.expr) -> ast.expr | None:
        text = self._written.get(syntax.decode(node.id)) if isinstance(node, ast.Name) else None
        return None if text is None else ast.Constant(text)


def label_of(node: ast.expr) -> str:
    """What a value is called when it is shown: its name, or the expression that made it."""
    whole = sole_reference(syntax.reference_in(node))
    return str(whole.tree["value"]) if whole and whole.tree["type"] == "field" else syntax.unparse(node)


class _Result(ast.expr):
    """Stands for the result of the call that was taken out of a comprehension."""


class _Replacer(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> Any:
        return self._new if node is self._old else self.generic_visit(node)


def _always_reaches(node: ast.AST, site: ast.Call) -> bool:
    """Whether evaluating this expression makes that call exactly once."""
    match node:
        case ast.IfExp(first) | ast.BoolOp(_, [first, *_]):
            return _always_reaches(first, site)
        case ast.Lambda():
            return False
        case _ if isinstance(node, syntax.COMPREHENSIONS):
            return _always_reaches(node.generators[0].iter, site)
    return node is site or any(_always_reaches(child, site) for child in ast.iter_child_nodes(node))


def _is_from_datetime_module(node: ast.Attribute) -> bool:
    """`datetime` is the class here, and code that was written for the module means the same."""
    is_on_datetime = isinstance(node.value, ast.Name) and node.value.id == "datetime"
    return is_on_datetime and node.attr in ("datetime", "date", "time", "timedelta", "timezone")


def _from_module(name: str) -> ast.expr:
    return ast.Attribute(ast.Name("_dates", ast.Load()), name, ast.Load())


def _host(verb: str, value: ast.expr) -> ast.expr:
    return _call("_request", ast.Constant(verb), value)


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])


def _lambda(parameters: list[str], body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], list(map(ast.arg, parameters)), None, [], [], None, []), body)


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def is_page(result: Json) -> bool:
    return isinstance(result, dict) and rows_field(shape_of(result, depth=1)) is not None


def rows_field(shape: JsonObject) -> str | None:
    """Names a page's list of rows. A record with one list field, such as an order's items, is not a page."""
    kinds = {
        name: one.get("type") for name, one in shape.get("properties", {}).items() if isinstance(one, dict)
    }
    lists = [name for name in kinds if kinds[name] == "array"]
    is_record = "id" in kinds or list(kinds.values()).count("string") > 1
    return lists[0] if len(lists) == 1 and not is_record else None


def with_rows_named(plan: Plan, shapes: Mapping[str, JsonObject]) -> Plan:
    """`for row in found` becomes `for row in found.rows`, where the shape of `found` leaves one reading."""
    fields = {tool: field for tool, shape in shapes.items() if (field := rows_field(shape))}
    sources: dict[str, set[str | None]] = defaultdict(set)
    for step in plan.steps:
        assignments = [node for node in ast.walk(step.tree) if isinstance(node, ast.Assign)]
        values = {target: node.value for node in assignments for target in node.targets}
        for node in ast.walk(step.tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                sources[node.id].add(fields.get(syntax.called_name(values.get(node, node)) or ""))
            elif isinstance(node, ast.arg):
                sources[node.arg].add(None)
    variables = {name: field for name, found in sources.items() if len(found) == 1 and (field := found.pop())}
    return Plan(
        steps=tuple(
            _name_rows_in(step, fields, variables) if step.has_python else step for step in plan.steps
        )
    )


def _name_rows_in(step: Step, tools: Mapping[str, str], variables: Mapping[str, str]) -> Step:
    def rows(node: ast.expr) -> ast.expr:
        field = (
            variables.get(node.id)
            if isinstance(node, ast.Name)
            else tools.get(syntax.called_name(node) or "")
        )
        return ast.Attribute(node, syntax.encode(field), ast.Load()) if field else node

    tree = syntax.parse(step.line, step.all_tools)
    before = syntax.unparse(tree)
    for node in list(ast.walk(tree)):
        match node:
            case ast.For() | ast.comprehension():
                node.iter = rows(node.iter)
            case ast.If() | ast.IfExp() | ast.While():
                node.test = rows(node.test)
            case ast.UnaryOp(ast.Not()):
                node.operand = rows(node.operand)
            case ast.Subscript(_, ast.Constant(int()) | ast.UnaryOp() | ast.Slice()):
                node.value = rows(node.value)
            case ast.Call(ast.Name(function), [first, *_]) if function in TAKES_ROWS:
                node.args[0] = rows(first)
    code = syntax.unparse(tree)
    return step if code == before else Step(id=step.id, code=code, in_order=True)
