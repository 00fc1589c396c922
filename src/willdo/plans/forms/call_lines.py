"""Call lines as steps: `sensors = [iot.sensors(asset_id=item) for item in assets.assets]`."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import PLAN_BYTES, PLAN_STEPS
from willdo.core.values import Json, JsonObject
from willdo.plans.forms.expressions import expression, joined, negated, reference
from willdo.plans.forms.source import parse, refuse, spelled
from willdo.plans.forms.values import TWO_BRANCHES, Values, dotted
from willdo.plans.references import ITEM, alone, names_in, quoted
from willdo.plans.size import check_size

THINK = "think"
STEP_KEYWORDS = ("_id", "_task", "_after", "_expect")


def read_call_lines(text: str) -> list[JsonObject]:
    tree = parse(text)
    if sum(isinstance(node, ast.stmt) for node in ast.walk(tree)) > 3 * PLAN_STEPS:
        raise TooLarge(f"the plan has far more than {PLAN_STEPS:,} steps. Split it.")
    reader = _Reader({node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and _is_set(node)})
    reader.read(tree.body)
    return list(reader.steps.values())


class _Reader:
    def __init__(self, given_names: set[str]) -> None:
        self.steps: dict[str, JsonObject] = {}
        self._given_names = given_names
        self._values = Values(self._add_step)
        self._conditions: list[Json] = []
        self._items: Json = None
        self._in_this_loop: set[str] = set()

    def read(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._statement(statement)
            except InvalidInput as error:
                if str(error).startswith("line "):
                    raise
                raise type(error)(f"line {statement.lineno}: {error}") from None

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self._assign(name, value)
            case ast.Expr(ast.Call(ast.Name("print"), shown)):
                for value in filter(self._values.is_step, shown):
                    self._assign(None, value)
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                self._assign(None, value)
            case ast.If(test, yes, no):
                self._branches(self._values.of(test), yes, no)
            case ast.For(target, items, body, []):
                with self._loop(target, items):
                    self.read(body)
            case ast.Pass():
                pass
            case _:
                raise refuse(node, 'is not a step. Write each as name = server.tool(argument="value").')

    def _assign(self, name: str | None, node: ast.expr) -> None:
        match node:
            case ast.IfExp(test, yes, no) if self._values.is_step(yes) or self._values.is_step(no):
                target: list[ast.expr] = [ast.Name(name)] if name else []
                sides: list[list[ast.stmt]] = [
                    [] if isinstance(side, ast.Constant) else [_set(target, side)] for side in (yes, no)
                ]
                self._branches(self._values.of(test), *sides)
                return
            case _ if self._values.is_step(node):
                value = reference(quoted(self._add_step(node, name and spelled(name))))
            case _:
                value = self._values.of(node)
                check_size(value, PLAN_BYTES, "the value")
        if name:
            self._values.names[name] = value

    def _branches(self, test: Json, yes: list[ast.stmt], no: list[ast.stmt]) -> None:
        before, after = self._values.names, {}
        for condition, body in ((test, yes), (negated(test), no)):
            self._values.names = dict(before)
            with self._only_if([condition]):
                self.read(body)
            for name, value in self._values.names.items():
                if name not in before or value is not before[name]:
                    after[name] = TWO_BRANCHES if name in before or name in after else value
        self._values.names = before | after

    @contextmanager
    def _only_if(self, conditions: list[Json]) -> Iterator[None]:
        outer, self._conditions = self._conditions, [*self._conditions, *conditions]
        yield
        self._conditions = outer

    @contextmanager
    def _loop(self, target: ast.expr, items: ast.expr) -> Iterator[None]:
        if self._items is not None:
            raise refuse(items, "is a loop inside a loop. Use one loop for each step.")
        self._items = self._values.of(items)
        with self._values.looping(target):
            yield
        self._items, self._in_this_loop = None, set()

    def _add_step(self, node: ast.expr, name: str | None = None, every_item: bool = False) -> str:
        match node:
            case ast.Await(inner):
                return self._add_step(inner, name, every_item)
            case ast.ListComp(inner, [loop]) | ast.GeneratorExp(inner, [loop]):
                with self._loop(loop.target, loop.iter), self._only_if(list(map(self._values.of, loop.ifs))):
                    return self._add_step(inner, name, every_item=True)
            case ast.Call():
                return self._add_call(node, name, every_item)
        raise refuse(node, "is a loop inside a loop. Use one loop for each step.")

    def _add_call(self, node: ast.Call, name: str | None, every_item: bool) -> str:
        step = self._thought(node) if dotted(node.func) == THINK else self._tool_call(node)
        step["when"] = joined(self._conditions)
        read = {*names_in([step.get(field) for field in ("args", "positional", "task", "when")])}
        if self._in_this_loop & {*read, *step["after"]}:
            raise refuse(node, "uses another call of the same loop. Loop over that call's results instead.")
        step["id"] = step.get("id") or self._free_id(name, step.get("tool") or "thought")
        if step["id"] in self.steps:
            raise refuse(node, "has the _id of an earlier step. Give it its own.")
        if self._items is not None and (every_item or ITEM in read):
            step["for_each"] = self._items
            self._in_this_loop.add(step["id"])
        if len(self.steps) == PLAN_STEPS:
            raise TooLarge(f"the plan has more than {PLAN_STEPS:,} steps. Split it.")
        check_size(step, PLAN_BYTES, "the step")
        self.steps[step["id"]] = step
        return str(step["id"])

    def _tool_call(self, node: ast.Call) -> JsonObject:
        tool = node.func.value if isinstance(node.func, ast.Constant) else dotted(node.func)
        positional = [self._values.of(value) for value in node.args]
        args, step = self._keywords(node)
        filled_later = "task" in step and not args and all(keyword.arg for keyword in node.keywords)
        return {"tool": tool, "positional": positional, "args": None if filled_later else args, **step}

    def _thought(self, node: ast.Call) -> JsonObject:
        given = [self._values.of(value) for value in node.args]
        args, step = self._keywords(node)
        task, *inputs = [*given, *args.values()] or [None]
        if not isinstance(task, str):
            raise refuse(node, 'needs its question first, as in think("Which is best?", earlier).')
        after = []
        for value in (one for some in inputs for one in (some if isinstance(some, list) else [some])):
            whole = alone(value)
            if whole and whole.tree["type"] == "field" and whole.tree["value"] != ITEM:
                after.append(whole.tree["value"])
            else:
                task += "\n" + (value if isinstance(value, str) else reference(expression(value)))
        return {**step, "task": task, "after": [*after, *step["after"]]}

    def _keywords(self, node: ast.Call) -> tuple[JsonObject, JsonObject]:
        """The tool's arguments, and what is said of the step itself."""
        args: JsonObject = {}
        step: JsonObject = {"after": []}
        for keyword in node.keywords:
            value = self._values.of(keyword.value)
            if keyword.arg == "_after":
                step["after"] = names_in(value) or value
            elif keyword.arg == "_task":
                step["task"] = value
            elif keyword.arg in STEP_KEYWORDS:
                step[keyword.arg[1:]] = str(value).replace("$${", "${")
            elif not isinstance(given := {spelled(keyword.arg): value} if keyword.arg else value, dict):
                raise refuse(keyword.value, "cannot be spread into arguments. Name each one.")
            elif repeated := given.keys() & args.keys():
                raise refuse(node, f"gives {min(repeated)} twice. Keep one.")
            else:
                args |= given
        step["after"] = step["after"] if isinstance(step["after"], list) else [step["after"]]
        return args, step

    def _free_id(self, name: str | None, tool: str) -> str:
        """A name that is set again, or a call with no name, gets an id that nothing else has."""
        if name and name != ITEM and name not in self.steps:
            return name
        stem = name or re.sub(r"\W", "_", tool.rpartition(".")[2])[:60] or "step"
        ids = (stem if number == 1 else f"{stem}_{number}" for number in range(1, PLAN_BYTES))
        return next(id for id in ids if id != ITEM and id not in self.steps and id not in self._given_names)


def _is_set(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _set(target: list[ast.expr], value: ast.expr) -> ast.stmt:
    return ast.Assign(target, value, lineno=value.lineno) if target else ast.Expr(value, lineno=value.lineno)
