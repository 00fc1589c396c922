"""Runs a checked plan: each step starts the moment its inputs exist."""

from collections.abc import Mapping
from functools import partial
from graphlib import TopologicalSorter

from willdo.core.branches import Branches
from willdo.core.calls import Waiting
from willdo.core.events import PlanStarted, StepChanged, StepOutline, StepStatus
from willdo.core.values import shorten
from willdo.plans.endings import Ending
from willdo.plans.plan import Plan, Step
from willdo.plans.steps import Earlier, StepRun
from willdo.tools.tool import Context


async def execute(plan: Plan, context: Context, earlier: Earlier | None = None) -> dict[str, Ending]:
    """How each step ended, in the plan's order. `earlier` is what a replan builds on."""
    steps = {step.id: step for step in plan.steps}
    needs = dependencies(plan)
    endings = dict(earlier.kept) if earlier else {}
    announce(plan, context, endings)

    async def run(step: Step) -> Ending:
        if step.id in endings:
            return endings[step.id]
        inputs = {name: endings[name] for name in needs[step.id]}
        try:
            ending = await StepRun(step, inputs, context.at(step.id), earlier).run()
        except Waiting:
            context.emit(StepChanged(step.id, StepStatus.WAITING))
            raise
        context.emit(StepChanged(step.id, ending.status))
        return ending

    order = TopologicalSorter(needs)
    order.prepare()
    async with Branches[str, Ending](context.answers) as branches:
        while order.is_active():
            for ready in order.get_ready():
                branches.start(ready, partial(run, steps[ready]))
            ended, endings[ended] = await anext(branches)
            order.done(ended)
    return {id: endings[id] for id in steps}


def dependencies(plan: Plan) -> dict[str, tuple[str, ...]]:
    ids = {step.id for step in plan.steps}
    return {step.id: tuple(name for name in step.needs() if name in ids) for step in plan.steps}


def announce(plan: Plan, context: Context, endings: Mapping[str, Ending]) -> None:
    needs = dependencies(plan)
    outlines = (
        StepOutline(
            id=step.id,
            tool=step.tool,
            line=shorten(step.line(), 2_000),
            needs=needs[step.id],
            status=endings[step.id].status if step.id in endings else StepStatus.PENDING,
        )
        for step in plan.steps
    )
    context.emit(PlanStarted(plan.to_json(), tuple(outlines)))
