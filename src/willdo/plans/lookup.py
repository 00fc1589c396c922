"""Which of the names that a plan calls are tools, and which are Python's."""

import ast
import asyncio
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from difflib import get_close_matches
from typing import TypeAlias

from willdo.core.errors import NotFound, WilldoError
from willdo.plans import syntax
from willdo.plans.plan import Plan
from willdo.tools.tool import Effect, Tool, Toolbox

Tools: TypeAlias = Mapping[str, Tool | str]
"""Each tool by the names that a plan uses for it, or why it cannot be had."""

_KINDS = (str, list, dict, set, float, datetime, timedelta, Decimal, Counter, deque, re.Match, re.Pattern)
_METHODS = frozenset(name for kind in _KINDS for name in dir(kind))


async def find_tools(plan: Plan, toolbox: Toolbox, variables: Collection[str], may_guess: bool) -> Tools:
    """A variable may have a server's name, as in `tasks = tasks.list()`, so only the catalogue can tell."""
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

    async def find(name: str) -> Tool | str | None:
        try:
            tool = await toolbox.find(name)
        except WilldoError as error:
            is_python = name not in certain and _could_be_python(name, assigned)
            guesses = (
                await toolbox.all() if may_guess and not is_python and isinstance(error, NotFound) else ()
            )
            return None if is_python else _meant(name, guesses) or str(error)
        if toolbox.denies(tool.name):
            return f"{tool.name} is denied under [tools] in config.toml. Use another tool."
        return tool

    names = sorted(certain | {name for name, _ in calls})
    found = dict(zip(names, await asyncio.gather(*map(find, names)), strict=True))
    tools = {name: tool for name, tool in found.items() if tool}
    _refuse_ambiguous_calls(trees, tools, variables)
    return tools | {tool.name: tool for tool in tools.values() if isinstance(tool, Tool)}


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
                raise syntax.refusal(call, cause)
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
    """A variable holds data, so `mail.sned(...)` is a slip even where `mail` is a variable too."""
    first, _, rest = name.partition(".")
    if "-" in name or not rest or first not in assigned or first in syntax.PREDEFINED | syntax.MODULES:
        return True
    return name.rpartition(".")[2] in _METHODS


def _meant(name: str, tools: Iterable[Tool]) -> Tool | None:
    """The one tool that a model's near miss can mean. A tool that writes is never guessed."""
    by_name, typed = {tool.name.casefold(): tool for tool in tools}, name.casefold()
    same = [one for one in by_name if typed in (one, one.partition(".")[2])]
    # Under a server that exists, the same last word is no slip: `tasks.find` does not mean `people.find`.
    if not any(one.partition(".")[0] == typed.partition(".")[0] for one in by_name):
        same = same or [one for one in by_name if one.rpartition(".")[2] == typed.rpartition(".")[2]]
    near = same or get_close_matches(typed[:200], by_name, n=2, cutoff=0.85)
    if len(near) != 1 or not (same or re.findall(r"\d", near[0]) == re.findall(r"\d", typed)):
        return None
    return by_name[near[0]] if by_name[near[0]].effect is Effect.READ_ONLY else None
