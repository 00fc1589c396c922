"""Everything that can be known to be wrong with a plan before any of it runs."""

import ast
import asyncio
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import FAN_OUT
from willdo.core.values import JsonObject, shorten
from willdo.plans import syntax
from willdo.plans.compiler import Tools, arguments_of, compile_plan, find_tools
from willdo.plans.plan import Plan, Step, is_literal, literal_value
from willdo.plans.references import ITEM, names_in, sole_reference
from willdo.plans.think import declared_schema
from willdo.tools.schemas import argument_problems, repair_arguments
from willdo.tools.tool import Tool, Toolbox

PROBLEMS_TOLD = 50
_ID = re.compile(r"\w[\w .-]{0,99}")


async def check_plan(
    plan: Plan, toolbox: Toolbox, variables: Collection[str] = (), *, from_model: bool = False
) -> Plan:
    """The plan split into steps with every argument named, or `InvalidInput` with a line for each problem.

    Slips in arguments that a run would repair are allowed in a model's plan, and reported in a person's.
    """
    plan, tools = await compiled(plan, toolbox, variables, from_model)
    found = islice(_problems(plan, tools, variables, from_model), PROBLEMS_TOLD + 1)
    if problems := await asyncio.to_thread(lambda: list(found)):
        problems[PROBLEMS_TOLD:] = ["There are more problems."] * (len(problems) > PROBLEMS_TOLD)
        raise InvalidInput("\n".join(problems))
    return plan


async def compiled(
    plan: Plan, toolbox: Toolbox, variables: Collection[str], from_model: bool, defined: Collection[str] = ()
) -> tuple[Plan, Tools]:
    """`defined` are the variables that an earlier round has set."""

    def validated(plan: Plan) -> Plan:
        return Plan.from_json(plan.to_json())

    try:
        plan = await asyncio.to_thread(validated, plan)
        tools = await find_tools(plan, toolbox, {*variables, *defined}, may_guess=from_model)
        plan = await asyncio.to_thread(compile_plan, plan, tools, variables, from_model, defined)
        return await asyncio.to_thread(validated, plan), tools
    except (RecursionError, MemoryError):
        raise TooLarge("The plan is nested too deeply. Flatten it.") from None


def _problems(plan: Plan, tools: Tools, variables: Collection[str], from_model: bool) -> Iterator[str]:
    if not plan.steps:
        yield "The plan has no steps. Add one."
    everywhere = {name for step in plan.steps for name in step.assigns}
    known = {*variables} | (set() if plan.in_order else everywhere)
    graph: dict[str, list[str]] = {}
    for step in plan.steps:
        problems = [*_id_problems(step, graph, variables), *_form_problems(step)]
        graph[step.id] = []
        try:
            if not step.has_python:
                problems += _reference_problems(step)
            problems += _name_problems(step, known, everywhere, plan.in_order)
            graph[step.id] = [] if plan.in_order else [name for name in step.reads if name != step.id]
            problems += _call_problems(step, tools, from_model)
        except InvalidInput as error:
            problems.append(str(error))
        known.update(step.assigns)
        yield from (f"Step {shorten(step.id, 100)}: {problem}" for problem in dict.fromkeys(problems))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = shorten(" -> ".join(reversed(error.args[1])), 500)
        yield f"These steps wait for each other in a cycle: {circle}. Remove one of the dependencies."


def _id_problems(step: Step, earlier: Collection[str], variables: Collection[str]) -> Iterator[str]:
    if step.id in earlier:
        yield "duplicate id: an earlier step has it too. Give each step its own."
    if step.id == ITEM or step.id in variables:
        yield f"{step.id} is a reserved name. Choose another id."
    if not _ID.fullmatch(step.id):
        yield "an id is up to 100 letters, digits, underscores, hyphens, dots and spaces. Choose another."


def _form_problems(step: Step) -> Iterator[str]:
    if step.code is None and step.tool is None and not step.task:
        yield "it has neither a tool nor a task. Give it one."
    elif step.tool is None and step.args and not step.in_order:
        yield "it has arguments but no tool. Name the tool."
    if isinstance(step.for_each, list) and len(step.for_each) > FAN_OUT:
        yield f"for_each has more than {FAN_OUT:,} items. Split it."


def _reference_problems(step: Step) -> Iterator[str]:
    if step.when is not None and not sole_reference(step.when):
        yield "when must be one reference, as in ${orders.total > `0`}."
    if isinstance(step.for_each, str | dict) and not sole_reference(step.for_each):
        yield "for_each must be a list or one reference, as in ${assets.items}."
    if ITEM in names_in(step.for_each) and not step.in_order:
        yield "for_each cannot refer to its own item. Refer to a list."


def _name_problems(step: Step, known: set[str], everywhere: set[str], in_order: bool) -> Iterator[str]:
    if not in_order and step.id in step.reads:
        yield "it depends on itself. Refer only to other steps."
    # A loop may read what its last pass set, and a function what a later line sets.
    statement = step.tree.body[0]
    own = (
        {*everywhere}
        if syntax.defines_function(step.tree)
        else {*step.assigns}
        if hasattr(statement, "body")
        else set()
    )
    if heading := getattr(statement, "test", None) or getattr(statement, "iter", None):
        own -= {*syntax.names_read(heading, step.tools)}
    own |= {one.target.id for one in ast.walk(step.tree) if isinstance(one, ast.NamedExpr)}
    unknown = (name for name in step.reads if name not in known and name not in own)
    for name in islice((name for name in unknown if not (step.has_python and syntax.is_predefined(name))), 5):
        if name in everywhere:
            yield f"it uses {shorten(name, 100)} before the line that sets it. Set it first."
        elif name == ITEM and not step.has_python:
            yield "it refers to item but has no for_each. Add one."
        else:
            kind, advice = "defined" if in_order else "a step", _nearest(name, known - {step.id})
            yield f"it refers to {shorten(name, 100)}, which is not {kind}. {advice}"


def _call_problems(step: Step, tools: Tools, from_model: bool) -> Iterator[str]:
    for name, args, returns in _calls_in(step):
        tool = tools.get(name) if name else None
        if isinstance(tool, str):
            yield tool
        elif tool and args is not None:
            yield from _argument_problems(tool, args, from_model)
        if returns:
            declared_schema(returns)


def _calls_in(step: Step) -> Iterable[tuple[str | None, JsonObject | None, str | None]]:
    """Each call's tool, its arguments if the plan writes them, and the type that the model is to give."""
    if step.code is None:
        return [(step.tool, step.args, step.returns)]
    return [arguments_of(site) for site in syntax.call_sites(step.tree, step.tools)]


def _argument_problems(tool: Tool, args: JsonObject, from_model: bool) -> list[str]:
    unknown = {name for name, value in args.items() if not is_literal(value)}
    values = {name: ... if name in unknown else literal_value(value) for name, value in args.items()}
    if from_model:
        values = repair_arguments(tool, values)
        unknown = {name for name, value in values.items() if value is ...}
    literal = {name: value for name, value in values.items() if name not in unknown}
    return [f"{tool.name}: {problem}" for problem in argument_problems(tool, literal, unknown)]


def _nearest(name: str, known: set[str]) -> str:
    if near := get_close_matches(name[:100], known, n=1, cutoff=0.5):
        return f"Did you mean {near[0]}?"
    steps = f"The others are {shorten(', '.join(sorted(known)), 200)}. " if known else ""
    return f"{steps}Plain text needs quotes."
