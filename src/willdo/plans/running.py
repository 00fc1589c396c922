"""A request becomes a checked plan, the plan runs, and one call writes the answer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

from willdo.core.errors import WilldoError
from willdo.core.events import StepStatus
from willdo.core.values import Json, derived_id, shorten
from willdo.plans.answer import plain_answer, write_answer
from willdo.plans.digest import digest
from willdo.plans.endings import Ending, Fault, not_done
from willdo.plans.executor import announce, execute
from willdo.plans.plan import Plan
from willdo.plans.planner import write_plan
from willdo.plans.replan import NOTICE, Replan
from willdo.tools.tool import Audience, Context, Effect

_REPORT_BYTES = 16_000


@dataclass(frozen=True)
class Outcome:
    plan: Plan | None
    """What ran, with any replan merged in. None when the model wrote no plan that could run."""
    ok: bool
    answer: str = ""
    error: str | None = None
    """What was not done, and why."""
    results: Mapping[str, Json] = field(default_factory=dict)
    """Of the steps that are done, by id."""
    message_id: str = ""
    """The id that the answer was streamed under."""
    report: str = ""
    """With `answer=False`: a bounded digest for the caller's own model."""
    replanned: bool = False


async def plan_and_answer(
    request: str, context: Context, *, dry_run: bool = False, answer: bool = True
) -> Outcome:
    context = replace(_for_plans(context), request=request)
    plan = await _kept_plan(context.at("plan"), lambda place: write_plan(request, place))
    if isinstance(plan, str):
        return Outcome(None, False, error=plan, message_id=_message_id(context), report=shorten(plan, 1_000))
    if dry_run:
        announce(plan, context, {})
        return Outcome(plan, True, plan.lines(), message_id=_message_id(context))
    first, endings = plan, await execute(plan, context.at("steps"))
    if any(ending.fault is Fault.FAILED for ending in endings.values()):
        plan, endings = await _replan(request, plan, endings, context)
    outcome = replace(_outcome(plan, endings, context), replanned=plan is not first)
    caveat = "\n\n".join([NOTICE] * outcome.replanned + [f"Not done:\n{outcome.error}"] * (not outcome.ok))
    if not answer:
        size = min(await context.model.window() // 2, _REPORT_BYTES)
        return replace(
            outcome, report=f"{digest(endings, size)}\n{NOTICE if outcome.replanned else ''}".strip()
        )
    text = await write_answer(request, plan, endings, caveat, outcome.message_id, context.at("answer"))
    return replace(outcome, answer=text)


async def run_plan(plan: Plan, context: Context) -> Outcome:
    """Runs a checked plan as it is written. It needs no model unless a step does."""
    return _outcome(plan, await execute(plan, _for_plans(context).at("steps")), context)


async def _replan(
    request: str, first: Plan, endings: dict[str, Ending], context: Context
) -> tuple[Plan, dict[str, Ending]]:
    reads = {tool.name for tool in await context.tools.all() if tool.effect is Effect.READ_ONLY}
    replan = Replan(first, endings, reads)
    second = await _kept_plan(context.at("replan"), lambda place: replan.write(request, place))
    earlier = replan.earlier()
    if isinstance(second, str) or len(second.steps) == len(earlier.kept):
        return first, endings
    return second, await execute(second, context.at("again"), earlier) | replan.abandoned(second)


async def _kept_plan(context: Context, write: Callable[[Context], Awaitable[Plan]]) -> Plan | str:
    """The plan, or why there is none. It is kept, since the tools may have changed by the next replay."""

    async def attempt() -> Json:
        try:
            return (await write(context)).to_json()
        except WilldoError as error:
            return str(error)

    kept = await context.caller.once(context.key, attempt)
    return kept if isinstance(kept, str) else Plan.from_json(kept)


def _outcome(plan: Plan, endings: Mapping[str, Ending], context: Context) -> Outcome:
    error = not_done(endings)
    results = {id: ending.result for id, ending in endings.items() if ending.status is StepStatus.DONE}
    return Outcome(plan, error is None, plain_answer(plan, endings), error, results, _message_id(context))


def _for_plans(context: Context) -> Context:
    return replace(context, tools=context.tools.for_audience(Audience.PLAN))


def _message_id(context: Context) -> str:
    return derived_id(context.run_id, context.key, "answer")
