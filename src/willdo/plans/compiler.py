"""Compiles a plan's Python into steps: one for each call that can stand alone, and one for any other line.

`find_tools` first decides which of the names that the plan calls are tools, and which belong to Python.
"""

import ast
import asyncio
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any, TypeAlias

from willdo.core.errors import InvalidInput, NotFound, TooLarge, WilldoError
from willdo.core.limits import PLAN_STEPS
from willdo.core.values import Json, JsonObject, is_json
from willdo.plans import syntax
from willdo.plans.plan import PYTHON, STEP_KEYWORDS, Plan, Step, as_literal, tool_source
from willdo.plans.references import ITEM
from willdo.plans.rewriter import label_of
from willdo.tools.tool import Effect, Tool, Toolbox

Tools: TypeAlias = Mapping[str, Tool | str]
"""Each tool, or the reason that it is unavailable, under the names that a plan uses for it."""

_KINDS = (str, list, dict, set, float, datetime, timedelta, Decimal, Counter, deque, re.Match, re.Pattern)
_METHODS = frozenset(name for kind in _KINDS for name in dir(kind))


_BRACED = re.compile(r"\$?\{(([A-Za-z_]\w*)(?:\.[A-Za-z_]\w*|\[-?\d+\]|\[['\"]\w+['\"]\])*)\}", re.ASCII)
_PREIMPORTED = ("datetime", "json", "math", "re", "typing", "zoneinfo")
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
_UNSUPPORTED = (ast.AsyncFunctionDef, ast.AsyncFor, ast.AsyncWith, ast.With, ast.Yield, ast.YieldFrom)


def compile_plan(
    plan: Plan, tools: Tools, variables: Collection[str], from_model: bool, defined: Collection[str]
) -> Plan:
    """A plan that is compiled already comes back the same, so a run's plan can be posted again."""
    is_program = plan.in_order or any(step.has_python for step in plan.steps)
    written = plan.steps if is_program or not from_model else _in_dependency_order(plan.steps)
    compiler = _Compiler(plan, tools, variables, from_model)
    compiler.defined.update(defined)
    steps: list[Step] = []
    for step in written:
        tool = tools.get(step.tool or "")
        step = step.changed(tool=tool.name) if isinstance(tool, Tool) else step
        steps += compiler.steps_of(step) if step.has_python else [step]
    return Plan(steps=tuple(step.changed(in_order=is_program or from_model) for step in steps))


def parameter_order(tool: Tool) -> list[str]:
    """The order in which the planner is shown the parameters, and in which unnamed arguments fill them."""
    required = tool.parameters.get("required", ())
    return sorted(tool.parameters.get("properties", ()), key=lambda name: name not in required)


def arguments_of(site: ast.Call) -> tuple[str | None, JsonObject | None, str | None]:
    """For a call inside code, returns its tool, any arguments that can be read, and its `_returns` type."""
    fields = _call_fields(site) or {}
    tool = None if syntax.is_think(site) else syntax.called_name(site)
    return tool, fields.get("args"), fields.get("returns")


async def find_tools(plan: Plan, toolbox: Toolbox, variables: Collection[str], may_guess: bool) -> Tools:
    """A variable may have a server's name, as in `tasks = tasks.list()`, so only the catalogue can tell."""
    names = await asyncio.to_thread(_scan_names, plan, variables)

    async def find(name: str) -> Tool | str | None:
        try:
            tool = await toolbox.find(name)
        except WilldoError as error:
            is_python = name not in names.must_be_tools and _could_be_python(name, names.assigned)
            guesses = (
                await toolbox.all() if may_guess and not is_python and isinstance(error, NotFound) else ()
            )
            return None if is_python else _guess_tool(name, guesses) or str(error)
        if toolbox.denies(tool.name):
            return f"{tool.name} is denied under [tools] in config.toml. Use another tool."
        return tool

    found = dict(zip(names.called, await asyncio.gather(*map(find, names.called)), strict=True))
    tools = {name: tool for name, tool in found.items() if tool}
    await asyncio.to_thread(_refuse_ambiguous_calls, names.trees, tools, variables)
    return tools | {tool.name: tool for tool in tools.values() if isinstance(tool, Tool)}


@dataclass(frozen=True)
class _Names:
    trees: list[ast.Module]
    assigned: set[str]
    called: list[str]
    must_be_tools: set[str]
    """The called names that cannot be Python's."""


def _scan_names(plan: Plan, variables: Collection[str]) -> _Names:
    trees = [syntax.parse(step.line) for step in plan.steps if step.has_python]
    assigned = {name for tree in trees for name in _bound_anywhere(tree)}
    assigned |= {step.variable for step in plan.steps} | {*variables}
    python = assigned | syntax.PREDEFINED | syntax.BUILTINS
    functions = {node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    calls = [
        (name, node)
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and (name := syntax.called_name(node))
        if isinstance(node.func, ast.Constant) or not (name in functions or syntax.is_predefined(name))
    ]
    certain = {step.tool for step in plan.steps if step.tool}
    certain |= {name for name, node in calls if isinstance(node.func, ast.Constant)}
    certain |= {name for name, _ in calls if not _starts_with(name, python)}
    return _Names(trees, assigned, sorted(certain | {name for name, _ in calls}), certain)


def _refuse_ambiguous_calls(trees: Iterable[ast.Module], tools: Tools, variables: Collection[str]) -> None:
    """Once `notes` is a variable, `notes.get("a")` could be Python's, even if there is such a tool."""
    bound = {*variables}
    for statement in (statement for tree in trees for statement in tree.body):
        bound.update(() if isinstance(statement, ast.Assign) else _bound_anywhere(statement))
        for call in (
            node for node in ast.walk(statement) if isinstance(node, ast.Call) and not node.keywords
        ):
            server, _, method = (name := syntax.called_name(call) or "").partition(".")
            if (
                name in tools
                and server in bound
                and method in _METHODS
                and isinstance(call.func, ast.Attribute)
            ):
                cause = f"could mean the tool or the variable {server}. Rename the variable."
                raise syntax.error_at(call, cause)
        bound.update(_bound_anywhere(statement))


def _bound_anywhere(tree: ast.AST) -> Iterable[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(_, str(name)):
                yield syntax.decode(name)
            case ast.alias() | ast.FunctionDef() | ast.ClassDef() | ast.MatchAs():
                yield from syntax.names_assigned(node)


def _starts_with(name: str, python: Collection[str]) -> bool:
    """`total-len(rows)` and `2.5-abs(x)` start with Python, and so may be subtractions."""
    first = re.split("[.-]", name)[0]
    return first in python or (first.isdigit() and "-" in name)


def _could_be_python(name: str, assigned: Collection[str]) -> bool:
    """A variable holds data, so `mail.sned(...)` is a typo even if `mail` is also a variable."""
    first, _, rest = name.partition(".")
    if "-" in name or not rest or first not in assigned or first in syntax.PREDEFINED | syntax.MODULES:
        return True
    return name.rpartition(".")[2] in _METHODS


def _guess_tool(name: str, tools: Iterable[Tool]) -> Tool | None:
    """Finds the one tool that a model's misspelt name can mean. A tool that writes is never guessed."""
    by_name, typed = {tool.name.casefold(): tool for tool in tools}, name.casefold()
    same = [one for one in by_name if typed in (one, one.partition(".")[2])]
    # If the server exists, a matching last word is not a typo: `tasks.find` does not mean `people.find`.
    if not any(one.partition(".")[0] == typed.partition(".")[0] for one in by_name):
        same = same or [one for one in by_name if one.rpartition(".")[2] == typed.rpartition(".")[2]]
    near = same or get_close_matches(typed[:200], by_name, n=2, cutoff=0.85)
    if len(near) != 1 or not (same or re.findall(r"\d", near[0]) == re.findall(r"\d", typed)):
        return None
    return by_name[near[0]] if by_name[near[0]].effect is Effect.READ_ONLY else None


def _in_dependency_order(steps: Sequence[Step]) -> Sequence[Step]:
    """A model's JSON runs from top to bottom too, but a step that names a later one waits for it."""
    by_id = {step.id: step for step in steps}
    try:
        needs = {step.id: [name for name in step.reads if name in by_id] for step in steps}
        TopologicalSorter(needs).prepare()
    except (CycleError, InvalidInput):
        return steps
    placed: dict[str, Step] = {}

    def place(id: str) -> None:
        for needed in needs[id]:
            if needed not in placed:
                place(needed)
        placed.setdefault(id, by_id[id])

    for id in by_id:
        place(id)
    return list(placed.values()) if len(placed) == len(steps) else steps


class _Compiler:
    def __init__(self, plan: Plan, tools: Tools, variables: Collection[str], from_model: bool) -> None:
        self._tools = tools
        trees = [syntax.parse(step.line, tools) for step in plan.steps if step.has_python]
        names = (node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name))
        self._names = {*map(syntax.decode, names), *variables, ITEM, *syntax.BUILTINS, *syntax.PREDEFINED}
        self._ids = {step.id for step in plan.steps} | {*variables, ITEM}
        self._from_model = from_model
        self.defined = {step.id for step in plan.steps if not step.has_python} | {*variables}
        self._count = 0

    def steps_of(self, written: Step) -> list[Step]:
        tree = syntax.parse(written.line, self._tools)
        self.defined |= {name for node in ast.walk(tree) for name in _bound_by(node)}
        tree = _Normaliser(self._tools, self.defined if self._from_model else ()).visit(tree)
        statements = [one for one in tree.body if not isinstance(one, ast.Pass)]
        steps: list[Step] = []
        for statement in statements:
            own_id = written.id if len(statements) == 1 else ""
            steps += self._hoisted(statement)
            steps.append(self._call_step(statement, own_id) or self._code_step(statement, own_id))
            if self._count + len(steps) > PLAN_STEPS:
                raise TooLarge(f"The plan has more than {PLAN_STEPS:,} steps. Split it.")
        self._count += len(steps)
        return steps

    def _hoisted(self, statement: ast.stmt) -> list[Step]:
        """Calls inside an expression become steps of their own, so that they show and can run together."""
        field = (
            "value"
            if isinstance(statement, _SIMPLE)
            else "iter"
            if isinstance(statement, ast.For)
            else "test"
        )
        value = getattr(statement, field, None)
        if (
            value is None
            or not isinstance(statement, (*_SIMPLE, ast.For, ast.If))
            or self._has_effects(value)
        ):
            return []
        steps: list[Step] = []
        is_blocked = False

        def hoist(node: Any, is_whole_line: bool = False) -> Any:
            nonlocal is_blocked
            for holder, name, place in _always_evaluated(node):
                if place is None:
                    setattr(holder, name, hoist(getattr(holder, name)))
                else:
                    getattr(holder, name)[place] = hoist(getattr(holder, name)[place])
            if is_whole_line or not syntax.call_sites(node, self._tools):
                return node
            # A call that stays in its line comes before those that follow it there.
            is_blocked = is_blocked or (fields := self._fields(node)) is None
            if is_blocked or fields is None:
                return node
            steps.append(Step.model_validate({**fields, "id": self._new_name(fields.get("tool"))}))
            return ast.copy_location(ast.Name(steps[-1].id, ast.Load()), node)

        setattr(statement, field, hoist(value, is_whole_line=_target_of(statement) is not None))
        return steps

    def _call_step(self, statement: ast.stmt, own_id: str) -> Step | None:
        name = _target_of(statement)
        value = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
        if (
            name is None
            or value is None
            or self._has_effects(value)
            or (fields := self._fields(value)) is None
        ):
            return None
        given = fields.pop("id", None)
        id = own_id or (self._new_id(given or name) if given or name else self._new_name(fields.get("tool")))
        return Step.model_validate({**fields, "id": id, "name": name if name not in ("", id) else None})

    def _code_step(self, statement: ast.stmt, own_id: str) -> Step:
        sites = sorted(
            syntax.call_sites(statement, self._tools), key=lambda site: (site.lineno, site.col_offset)
        )
        tools = list(
            dict.fromkeys(syntax.called_name(site) or "" for site in sites if not syntax.is_think(site))
        )
        assigned = next(syntax.names_assigned(statement), None) if isinstance(statement, _SIMPLE) else None
        kind = "result" if isinstance(statement, ast.Expr) else type(statement).__name__.lower()
        kind = syntax.called_name(statement.value) or kind if isinstance(statement, ast.Expr) else kind
        id = own_id or (self._new_id(assigned) if assigned else self._new_name(next(iter(tools), kind)))
        return Step(id=id, code=syntax.unparse(statement), tools=tuple(tools))

    def _fields(self, node: ast.expr) -> JsonObject | None:
        """The fields of a step, if this is one call that is made once, sometimes, or once for each item."""
        fields: JsonObject = {}
        call = node
        tests: list[ast.expr] = []
        match node:
            case ast.IfExp(test, call, ast.Constant(None)):
                tests = [test]
            case ast.ListComp(call, [ast.comprehension(ast.Name(item), items, tests)]):
                written = _value(items)
                is_list = isinstance(written, list) or syntax.reference_in(items) is not None
                fields["for_each"] = written if is_list else _python(items)
                fields["item"] = None if item == ITEM else syntax.decode(item)
        if not isinstance(call, ast.Call) or syntax.call_sites(node, self._tools) != [call]:
            return None
        if tests:
            fields["when"] = _python(tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests))
        arguments = _call_fields(call)
        return None if arguments is None else fields | arguments

    def _has_effects(self, node: ast.AST) -> bool:
        assigns = next(syntax.names_assigned(node), None) is not None
        return assigns or bool(syntax.names_changed(node, self._tools)) or syntax.may_stop(node, self._tools)

    def _new_name(self, tool: str | None) -> str:
        """An id that can be a variable, and that hides no name of the plan's."""
        base = re.sub(r"\W+", "_", (tool or "thought").rpartition(".")[2], flags=re.ASCII).strip("_")[:80]
        base = base if syntax.encode(base) == base else f"{base}_step" if base[:1].isalpha() else "step"
        return self._new_id(base, avoiding=self._names)

    def _new_id(self, base: str, avoiding: Collection[str] = ()) -> str:
        candidates = (base if number == 1 else f"{base}_{number}" for number in count(1))
        free = (one for one in candidates if one not in self._ids)
        id = next(one for one in free if one not in (avoiding if one == base else self._names))
        self._ids.add(id)
        return id


def _call_fields(call: ast.Call) -> JsonObject | None:
    special = {one.arg: one.value for one in call.keywords if one.arg in STEP_KEYWORDS}
    args: JsonObject = {}
    for one in call.keywords:
        if one.arg is None:
            if not isinstance(more := _value(one.value), dict) or PYTHON in more:
                return None
            args |= more
        elif one.arg not in STEP_KEYWORDS:
            args[syntax.decode(one.arg)] = _value(one.value)
    task, shown = (call.args[0], call.args[1:]) if syntax.is_think(call) else (special.get("_task"), [])
    waits = [*shown, *_elements(special["_after"])] if "_after" in special else shown
    after = [label_of(one) for one in waits if _is_whole_result(one)]
    others = {label_of(one): _python(one) for one in waits if not _is_whole_result(one)}
    if (others and not syntax.is_think(call)) or (call.args and not syntax.is_think(call)):
        return None
    has_arguments = len(call.keywords) > len(special) or task is None
    texts = {name[1:]: getattr(special.get(name), "value", None) for name in ("_id", "_expect")}
    return {
        "tool": None if syntax.is_think(call) else syntax.called_name(call),
        "task": None if task is None else _text(task),
        "args": (others | args or None) if syntax.is_think(call) else args if has_arguments else None,
        "after": after,
        "returns": syntax.unparse(special["_returns"]) if "_returns" in special else None,
        **{name: text for name, text in texts.items() if isinstance(text, str)},
    }


def _is_whole_result(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or label_of(node) != syntax.unparse(node)


def _value(node: ast.expr) -> Json:
    """Converts the literal parts of an expression to JSON, so that they can be checked before the run."""
    if (reference := syntax.reference_in(node)) is not None:
        return reference
    match node:
        case ast.Name("true" | "false" | "null" as name):
            return {"true": True, "false": False, "null": None}[name]
        case ast.List(items) | ast.Tuple(items) if not any(isinstance(one, ast.Starred) for one in items):
            return [_value(one) for one in items]
        case ast.Dict(keys, values):
            names: list[Any] = [key.value if isinstance(key, ast.Constant) else None for key in keys]
            if all(isinstance(name, str) and name != PYTHON for name in names):
                return dict(zip(names, map(_value, values), strict=True))
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            if is_json(value := ast.literal_eval(node)):
                return as_literal(value)
    return _python(node)


def _text(node: ast.expr) -> Json:
    return value if isinstance(value := _value(node), str) and value else _python(node)


def _python(node: ast.expr) -> JsonObject:
    return {PYTHON: syntax.unparse(node)}


def _elements(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _target_of(statement: ast.stmt) -> str | None:
    """The one name that a line sets, or "" for a bare expression."""
    match statement:
        case ast.Assign([ast.Name(name)]):
            return syntax.decode(name)
    return "" if isinstance(statement, ast.Expr) else None


def _bound_by(node: ast.AST) -> list[str]:
    return [syntax.decode(node.id)] if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else []


def _always_evaluated(node: ast.AST) -> Iterator[tuple[ast.AST, str, int | None]]:
    """Yields the sub-expressions that are evaluated exactly once whenever the node is, in that order."""
    match node:
        case ast.IfExp():
            yield node, "test", None
        case ast.BoolOp():
            yield node, "values", 0
        case ast.Compare():
            yield from [(node, "left", None), (node, "comparators", 0)]
        case ast.Dict(keys):
            for place, key in enumerate(keys):
                yield from [(node, "keys", place), (node, "values", place)][key is None :]
        case _ if isinstance(node, syntax.COMPREHENSIONS):
            yield node.generators[0], "iter", None
        case _ if not isinstance(node, ast.Lambda):
            for name, part in ast.iter_fields(node):
                if isinstance(part, list):
                    yield from ((node, name, place) for place in range(len(part)))
                elif isinstance(part, ast.expr):
                    yield node, name, None


class _Normaliser(ast.NodeTransformer):
    """Gives each call its tool's own name and named arguments, and refuses what the sandbox cannot run."""

    def __init__(self, tools: Tools, in_braces: Collection[str]) -> None:
        self._tools = tools
        self._in_braces = in_braces

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _UNSUPPORTED):
            raise syntax.error_at(
                node, "cannot be part of a plan. Write plain statements, loops and conditions."
            )
        return super().generic_visit(node)

    def visit_Await(self, node: ast.Await) -> Any:
        return self.visit(node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return (
            self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))
            if node.value
            else ast.Pass()
        )

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        node.values = [one if isinstance(one, ast.Constant) else self.visit(one) for one in node.values]
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        """A model that writes `"Hello {user.name}"` has forgotten the `f`, if `user` is one of its names."""
        if not isinstance(node.value, str) or not self._in_braces:
            return node
        pieces: list[ast.expr] = []
        position = 0
        for braces in _BRACED.finditer(node.value):
            if braces[2] in self._in_braces:
                value: Any = syntax.parse(braces[1]).body[0]
                pieces += [
                    ast.Constant(node.value[position : braces.start()]),
                    ast.FormattedValue(value.value, -1, None),
                ]
                position = braces.end()
        return ast.JoinedStr([*pieces, ast.Constant(node.value[position:])]) if pieces else node

    def visit_Import(self, node: ast.Import) -> ast.AST:
        node.names = [one for one in node.names if one.asname or one.name not in _PREIMPORTED]
        for one in node.names:
            _check_module(node, one.name)
        return node if node.names else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        _check_module(node, node.module or "")
        node.names = [one for one in node.names if one.asname or one.name not in syntax.PREDEFINED]
        return node if node.names and node.module != "typing" else ast.Pass()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = syntax.called_name(node) or ""
        if name == syntax.REF and isinstance(node.func, ast.Name):
            if syntax.reference_in(node) is None:
                raise syntax.error_at(node, 'needs one text that is written out, as in ref("${a.rows[0]}").')
            return node
        is_template = isinstance(node.func, ast.Attribute) and isinstance(node.func.value, ast.Constant)
        function = node.func
        node.func = ast.Name("", ast.Load())
        self.generic_visit(node)
        node.func = function if is_template or name in self._tools else self.visit(function)
        if len(names := [one.arg for one in node.keywords if one.arg]) > len(set(names)):
            raise syntax.error_at(node, "gives an argument twice. Keep one.")
        if syntax.is_think(node):
            return _with_question_first(node)
        if name in ("any", "all", "next") and node.args and isinstance(node.args[0], ast.GeneratorExp):
            self._refuse_writes_in(node.args[0])
        tool = self._tools.get(name) if syntax.is_call_site(node, self._tools) else None
        return _named_call(node, tool) if isinstance(tool, Tool) else node

    def _refuse_writes_in(self, generator: ast.GeneratorExp) -> None:
        """Python stops at the first item that decides the result, but the sandbox evaluates them all."""
        for site in syntax.call_sites(generator.elt, self._tools):
            if isinstance(tool := self._tools.get(syntax.called_name(site) or ""), Tool) and tool.may_write:
                raise syntax.error_at(
                    site, "cannot be made inside any, all or next. Use a for loop with break."
                )


def _check_module(node: ast.AST, module: str) -> None:
    if module not in syntax.MODULES and module not in _PREIMPORTED:
        others = ", ".join(sorted({*syntax.MODULES, *_PREIMPORTED} - {"typing"}))
        raise syntax.error_at(
            node, f"cannot be imported. Tools need no import, and a plan has only {others}."
        )


def _named_call(call: ast.Call, tool: Tool) -> ast.Call:
    function: Any = syntax.parse(f"{tool_source(tool.name)}()").body[0]
    call.func = function.value.func
    names, given = parameter_order(tool), {one.arg and syntax.decode(one.arg): one for one in call.keywords}
    if "after" in given and "after" not in names and isinstance(given["after"].value, ast.List | ast.Name):
        given["after"].arg = "_after"
    named = dict(zip(names, call.args, strict=False))
    is_starred = any(isinstance(one, ast.Starred) for one in call.args)
    if len(named) < len(call.args) or named.keys() & given.keys() or is_starred:
        order = ", ".join(names)
        raise syntax.error_at(call, f"does not fit {tool.name}({order}). Name each argument.")
    call.args, call.keywords = (
        [],
        [*(ast.keyword(syntax.encode(n), v) for n, v in named.items()), *call.keywords],
    )
    return call


def _with_question_first(call: ast.Call) -> ast.Call:
    given = {one.arg: one for one in call.keywords}
    if "task" in given and not call.args:
        call.args = [given.pop("task").value]
    if "about" in given:
        call.args += _elements(given.pop("about").value)
    if "returns" in given and "_returns" not in given:
        given["returns"].arg = "_returns"
    if not call.args or any(isinstance(one, ast.Starred) for one in call.args) or None in given:
        raise syntax.error_at(
            call, 'needs its question and then what to read, as in think("Which is best?", rows).'
        )
    call.keywords = list(given.values())
    return call
