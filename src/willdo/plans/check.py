"""Everything that can be known to be wrong with a plan before any of it runs."""

import asyncio
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from willdo.core.errors import InvalidInput, WilldoError
from willdo.core.limits import FAN_OUT
from willdo.core.values import shorten
from willdo.plans.plan import Plan, Step
from willdo.plans.references import ITEM, alone, names_in
from willdo.plans.resolve import resolve
from willdo.tools.arguments import argument_problems
from willdo.tools.schemas import alternatives, types_of
from willdo.tools.tool import Tool, Toolbox

PROBLEMS_TOLD = 50
_ID = re.compile(r"\w[\w .-]{0,99}")


async def check_plan(plan: Plan, toolbox: Toolbox, variables: Collection[str] = ()) -> Plan:
    """The plan with every argument named, or `InvalidInput` with a line for each problem."""
    plan = Plan.from_json(plan.to_json())
    tools = await find_tools(plan, toolbox)
    plan = Plan(steps=tuple(bind(step, tools.get(step.tool or "")) for step in plan.steps))
    tools |= {tool.name: tool for tool in tools.values() if isinstance(tool, Tool)}
    if problems := list(islice(_problems(plan, tools, variables), PROBLEMS_TOLD + 1)):
        problems[PROBLEMS_TOLD:] = ["There are more problems."] * (len(problems) > PROBLEMS_TOLD)
        raise InvalidInput("\n".join(problems))
    return plan


async def find_tools(plan: Plan, toolbox: Toolbox) -> dict[str, Tool | str]:
    """Each tool by the name that the plan uses, or why it cannot be had."""

    async def find(name: str) -> Tool | str:
        try:
            tool = await toolbox.find(name)
        except WilldoError as error:
            return str(error)
        if toolbox.denies(tool.name):
            return f"{tool.name} is denied under [tools] in config.toml. Use another tool."
        return tool

    names = list(dict.fromkeys(step.tool for step in plan.steps if step.tool))
    return dict(zip(names, await asyncio.gather(*map(find, names)), strict=True))


def bind(step: Step, tool: Tool | str | None) -> Step:
    """Names positional arguments in the order in which the planner is shown the parameters."""
    if not isinstance(tool, Tool):
        return step
    names, given = parameter_order(tool), step.args or {}
    if step.args is None and names:
        return step.changed(tool=tool.name)
    named = dict(zip(names, step.positional, strict=False))
    if len(named) < len(step.positional) or named.keys() & given.keys():
        return step.changed(tool=tool.name)
    return step.changed(tool=tool.name, positional=(), args=named | given)


def parameter_order(tool: Tool) -> list[str]:
    required = tool.parameters.get("required", ())
    return sorted(tool.parameters.get("properties", ()), key=lambda name: name not in required)


def types_taken(tool: Tool, parameter: str) -> set[str]:
    """The JSON types of a parameter, apart from null. Empty if it names none."""
    options = alternatives(tool.parameters.get("properties", {}).get(parameter), tool.parameters)
    return {kind for option in options for kind in types_of(option)} - {"null"}


def _problems(plan: Plan, tools: Mapping[str, Tool | str], variables: Collection[str]) -> Iterator[str]:
    if not plan.steps:
        yield "The plan has no steps. Add one."
    known = {step.id for step in plan.steps} | {*variables}
    graph: dict[str, list[str]] = {}
    for step in plan.steps:
        problems = [*_id_problems(step.id, graph, variables), *_form_problems(step)]
        graph[step.id] = []
        try:
            problems += _reference_problems(step, known)
            graph[step.id] = [name for name in step.needs() if name != step.id]
            problems += _tool_problems(step, tools[step.tool]) if step.tool else ()
        except InvalidInput as error:
            problems.append(str(error))
        yield from (f"Step {shorten(step.id, 100)}: {problem}" for problem in dict.fromkeys(problems))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = shorten(" -> ".join(reversed(error.args[1])), 500)
        yield f"These steps wait for each other in a cycle: {circle}. Remove one of the dependencies."


def _id_problems(id: str, earlier: Collection[str], variables: Collection[str]) -> Iterator[str]:
    if id in earlier:
        yield "duplicate id: an earlier step has it too. Give each step its own."
    if id == ITEM or id in variables:
        yield f"{id} is a reserved name. Choose another id."
    if not _ID.fullmatch(id):
        yield "an id is up to 100 letters, digits, underscores, hyphens, dots and spaces. Choose another."


def _form_problems(step: Step) -> Iterator[str]:
    if step.tool is None and not step.task:
        yield "it has neither a tool nor a task. Give it one."
    elif step.tool is None and (step.args or step.positional):
        yield "it has arguments but no tool. Name the tool."
    if isinstance(step.for_each, list) and len(step.for_each) > FAN_OUT:
        yield f"for_each has more than {FAN_OUT:,} items. Split it."


def _reference_problems(step: Step, known: set[str]) -> Iterator[str]:
    if step.when is not None and not alone(step.when):
        yield "when must be one reference, as in ${orders.total > `0`}."
    if isinstance(step.for_each, str) and not alone(step.for_each):
        yield "for_each must be a list or one reference, as in ${assets.items}."
    if ITEM in names_in(step.for_each):
        yield "for_each cannot refer to its own item. Refer to a list."
    if step.id in step.needs():
        yield "it depends on itself. Refer only to other steps."
    for name in islice((name for name in step.needs() if name not in known), 5):
        if name == ITEM:
            yield "it refers to item but has no for_each. Add one."
        else:
            mend = _nearest(name, known - {step.id})
            yield f"it refers to {shorten(name, 100)}, which is not a step. {mend}"


def _tool_problems(step: Step, tool: Tool | str) -> Iterable[str]:
    if isinstance(tool, str):
        return [tool]
    if step.positional:
        order = ", ".join(parameter_order(tool))
        return [f"the arguments without names do not fit {tool.name}({order}). Name each argument."]
    if step.args is None:
        return []
    unknown = {name for name, value in step.args.items() if names_in(value)}
    literal = {name: resolve(value, {}) for name, value in step.args.items() if name not in unknown}
    return [f"{tool.name}: {problem}" for problem in argument_problems(tool, literal, unknown)]


def _nearest(name: str, known: set[str]) -> str:
    if near := get_close_matches(name[:100], known, n=1, cutoff=0.5):
        return f"Did you mean {near[0]}?"
    steps = f"The others are {shorten(', '.join(sorted(known)), 200)}. " if known else ""
    return f"{steps}Plain text needs quotes."
