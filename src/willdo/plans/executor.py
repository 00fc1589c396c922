"""Runs a checked plan: each step starts the moment that nothing before it can change its result."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter

from willdo.core.branches import Branches
from willdo.core.calls import Waiting
from willdo.core.events import PlanStarted, StepChanged, StepOutline, StepStatus
from willdo.core.values import JsonObject, shorten
from willdo.plans import syntax
from willdo.plans.graph import Node, graph_of
from willdo.plans.history import History
from willdo.plans.interpreter import Interpreter
from willdo.plans.outcomes import Fault, StepOutcome
from willdo.plans.plan import Plan, Step, as_literal
from willdo.plans.steps import PlanState, StepRun
from willdo.tools.tool import RunContext


@dataclass(frozen=True)
class Execution:
    plan: Plan
    """What ran, with the arguments that the person changed at an approval."""
    outcomes: Mapping[str, StepOutcome]
    """By id, in the plan's order."""


async def execute(
    plan: Plan, context: RunContext, history: History, kept: Mapping[str, StepOutcome]
) -> Execution:
    """The `kept` steps ended in an earlier round. They are replayed only to set their variables."""
    async with Interpreter(context, history.from_model) as interpreter:
        state = PlanState(plan, context, interpreter, history)
        nodes = await announce(state, kept)
        edited = {step.id: step for step in plan.steps}
        used = {id for node in nodes.values() for id in node.uses}

        async def run(node: Node) -> StepOutcome:
            id = node.step.id
            emit = (lambda _: None) if id in kept else context.emit
            step = StepRun(node, state, is_last_use=id not in used)
            try:
                if not (outcome := await _skipped(step, node, state)):
                    emit(StepChanged(id, StepStatus.RUNNING))
                    outcome = await step.run()
            except Waiting:
                await keep_edits(node)
                emit(StepChanged(id, StepStatus.WAITING))
                raise
            await keep_edits(node)
            emit(StepChanged(id, outcome.status))
            return outcome

        async def keep_edits(node: Node) -> None:
            """At once, since the run may be cancelled, and its plan then run again."""
            if (step := _as_edited(node.step, state.edits)) != edited[node.step.id]:
                edited[step.id] = step
                _show(Plan(steps=tuple(edited.values())), nodes, {**kept, **state.outcomes}, context)

        order = TopologicalSorter({id: node.needs for id, node in nodes.items()})
        order.prepare()
        async with Branches[str, StepOutcome](context.answers) as branches:
            while order.is_active():
                ready = [nodes[id] for id in order.get_ready()]
                if ready and ready[0].is_exclusive:
                    # A branch would run it again after an answer, on variables that it has changed.
                    ended, state.outcomes[ended] = ready[0].step.id, await run(ready[0])
                else:
                    for node in ready:
                        branches.start(node.step.id, partial(run, node))
                    ended, state.outcomes[ended] = await anext(branches)
                order.done(ended)
    return Execution(Plan(steps=tuple(edited.values())), {id: state.outcomes[id] for id in nodes})


async def announce(state: PlanState, ended: Mapping[str, StepOutcome]) -> dict[str, Node]:
    """Works out the plan's graph, and shows it to watchers."""
    if state.plan.in_order:
        await state.tools()
    nodes = graph_of(state.plan, state.history.read_only)
    _show(state.plan, nodes, ended, state.context)
    return nodes


def _show(
    plan: Plan, nodes: Mapping[str, Node], ended: Mapping[str, StepOutcome], context: RunContext
) -> None:
    outlines = (
        StepOutline(
            id=step.id,
            tool=step.tool,
            line=shorten(step.line, 2_000),
            needs=nodes[step.id].needs,
            status=ended[step.id].status if step.id in ended else StepStatus.PENDING,
            is_code=step.code is not None,
        )
        for step in plan.steps
    )
    context.emit(PlanStarted(plan.to_json(), tuple(outlines)))


async def _skipped(step: StepRun, node: Node, state: PlanState) -> StepOutcome | None:
    before = {id: state.outcomes[id] for id in node.needs}
    if stop := next((one.stop for one in before.values() if one.stop), None):
        if stop.wants_planner:
            return StepOutcome(StepStatus.SKIPPED, stop=stop)
        outcome = await step.skip("The plan ended before it.", None)
        return StepOutcome(StepStatus.SKIPPED, outcome.calls, why=outcome.why, stop=stop)
    if why := state.rehearsal.obstacle(node.step):
        return await step.leave_out(why)
    # In JSON a false `when` leaves out what needs the step. In Python the step is None, and the rest goes on.
    left_out = [id for id in node.uses if before[id].status is StepStatus.SKIPPED and not before[id].fault]
    steps = {step.id: step for step in state.plan.steps} if left_out else {}
    unknown = state.rehearsal.unknown
    if left_out := [id for id in left_out if not steps[id].has_python and steps[id].variable not in unknown]:
        return await step.skip(f"Skipped, since it needs {', '.join(left_out[:5])}.", None)
    if faulty := [id for id, one in before.items() if one.fault]:
        fault = Fault.REFUSED if any(before[id].fault is Fault.REFUSED for id in faulty) else Fault.FAILED
        needed = [id for id in faulty if id in node.uses]
        cause = f"it needs {', '.join(needed[:5])}" if needed else f"{faulty[0]} before it was not done"
        return await step.skip(f"Skipped, since {cause}.", fault)
    return None


def _as_edited(step: Step, edits: Mapping[ast.Call, list[JsonObject | None]]) -> Step:
    """A change to one item of many cannot be written into the line that they share."""
    has_edits = any(any(edits.get(site, ())) for site in syntax.call_sites(step.tree, step.all_tools))
    if step.for_each is not None or not has_edits:
        return step
    tree = syntax.parse(step.line, step.all_tools)
    sites = zip(*(syntax.call_sites(one, step.all_tools) for one in (step.tree, tree)), strict=True)
    for original, site in sites:
        made = edits.get(original, [])
        if len(made) != 1 or not (edit := made[0]):
            continue
        values = {name: value for name, value in edit.items() if value is not ...}
        if step.code is None:
            same = {
                name: value for name, value in (step.args or {}).items() if name not in edit or name in values
            }
            return step.changed(args=same | {name: as_literal(value) for name, value in values.items()})
        site.keywords = [one for one in site.keywords if syntax.decode(one.arg or "") not in edit]
        site.keywords += [
            ast.keyword(syntax.encode(name), ast.parse(repr(value), mode="eval").body)
            for name, value in values.items()
        ]
        step = step.changed(code=syntax.unparse(tree))
    return step
