"""A request becomes a checked plan, which runs in one round or several, and one call writes the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from willdo.core.errors import WilldoError
from willdo.core.events import StepStatus
from willdo.core.values import Json, JsonObject, derived_id, shorten
from willdo.plans.answer import left_out_notice, plain_answer, write_answer
from willdo.plans.digest import digest, final_results
from willdo.plans.executor import Execution, announce, execute
from willdo.plans.graph import plan_lines
from willdo.plans.history import History
from willdo.plans.interpreter import Interpreter
from willdo.plans.outcomes import StepOutcome, not_done
from willdo.plans.plan import Plan, Step
from willdo.plans.planner import Background, Briefing, write_plan
from willdo.plans.rounds import MOST_REPLANS, MOST_ROUNDS, Round
from willdo.plans.steps import PlanState
from willdo.tools.tool import Audience, Bookkeeping, RunContext, Tool, Visibility

REPLAN_NOTICE = "A step failed, so the model saw the errors and planned again."
_REPORT_BYTES = 16_000


@dataclass(frozen=True)
class Outcome:
    plan: Plan | None
    """What ran, with all its rounds in one. None when the model wrote no plan that could run."""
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
    request: str,
    context: RunContext,
    briefing: Briefing | None = None,
    *,
    dry_run: bool = False,
    answer: bool = True,
) -> Outcome:
    context = replace(_for_plans(context), request=request)
    history, plan = History(from_model=True), await _kept_plan(context.at("plan"), briefing)
    missing = await context.tools.missing()
    if isinstance(plan, str):
        error = "\n".join([plan, *missing])
        return Outcome(
            None, False, error=error, message_id=_message_id(context), report=shorten(error, 1_000)
        )
    if dry_run:
        await announce(PlanState(plan, context, Interpreter(context, True), history), {})
        return Outcome(plan, True, plan_lines(plan), message_id=_message_id(context))
    ran, replanned = await _run_rounds(plan, briefing, history, context)
    outcome = replace(_outcome(ran, context), replanned=replanned)
    caveats = [REPLAN_NOTICE] * replanned + [f"Not done:\n{outcome.error}"] * (not outcome.ok) + missing
    results = partial(digest, ran.plan, ran.outcomes, history.writes)
    if not answer:
        report = results(min(await context.model.window() // 2, _REPORT_BYTES))
        notes = [*left_out_notice(report), *[REPLAN_NOTICE] * replanned, *missing]
        return replace(outcome, report="\n".join([report.text, *notes]))
    if outcome.error and not history.calls and any(one.stop for one in ran.outcomes.values()):
        return replace(
            outcome, answer="\n\n".join([outcome.error, *missing])
        )  # The planner declined, and has said why.
    text = await write_answer(results, outcome.answer, caveats, outcome.message_id, context.at("answer"))
    return replace(outcome, answer=text)


async def run_plan(plan: Plan, context: RunContext) -> Outcome:
    """Runs a checked plan as it is written. It needs no model unless a step does."""
    return _outcome(await execute(plan, _for_plans(context), History(), {}), context)


def plan_tool(briefing: Briefing | None = None) -> Tool:
    """Through this a chat turn or a job hands over work of many steps."""

    async def handle(args: JsonObject, context: RunContext) -> Json:
        outcome = await plan_and_answer(args["request"], context, briefing, answer=False)
        return {"ok": outcome.ok, "report": outcome.report}

    request = {"type": "string", "minLength": 1, "description": "The task, with every detail"}
    return Tool(
        name="plan",
        description="Do a task of many calls, such as one for each row. For one or two, call the tools.",
        parameters={"type": "object", "properties": {"request": request}, "required": ["request"]},
        handler=handle,
        bookkeeping=Bookkeeping.PLAIN,
        audiences=frozenset({Audience.CHAT, Audience.JOB, Audience.SCHEDULED}),
        visibility=Visibility.ALWAYS,
        composite=True,
    )


async def _run_rounds(
    plan: Plan, briefing: Briefing | None, history: History, context: RunContext
) -> tuple[Execution, bool]:
    """How the last round ended, and whether a failure led to a new plan."""
    kept: dict[str, StepOutcome] = {}
    failed: list[tuple[Round, list[Step]]] = []
    for number in range(1, MOST_ROUNDS + 1):
        ran = await execute(plan, context, history, kept)
        last = Round(plan, ran.outcomes, history)
        if not last.wants_another:
            break
        # The names are stored in the journal: `replan` and `again`, and then `replan2` and `again2`.
        suffix = str(number) if number > 1 else ""
        history.needs_approval = history.needs_approval or last.shows_values
        is_stuck = any(not_done(last.failures) == not_done(earlier.failures) for earlier, _ in failed)
        if number == MOST_ROUNDS or (last.failures and (len(failed) == MOST_REPLANS or is_stuck)):
            following: Plan | str = f"The planner did not finish within {number} rounds."
        else:
            following = await _kept_plan(context.at(f"replan{suffix}"), briefing, last)
        new = [] if isinstance(following, str) else [step for step in following.steps if not last.keeps(step)]
        # Only a look can show that nothing is left to do. After anything else, no steps means no way on.
        has_looked = not last.failures and last.stop is not None and last.stop.function == "look"
        if isinstance(following, str) or not (new or has_looked):
            why = following if isinstance(following, str) else "The planner found no way to go on."
            ran = replace(ran, outcomes=last.given_up(why))
            break
        failed += [(last, [])] if last.failures else []
        for _, later in failed:
            later += new
        plan, kept = (
            following,
            {step.id: ran.outcomes[step.id] for step in following.steps if last.keeps(step)},
        )
        history.rounds |= {step.id: f"again{suffix}" for step in new}
        history.begin_round()
    abandoned = {
        id if id not in ran.outcomes else f"{id} (earlier)": outcome
        for earlier, later in failed
        for id, outcome in earlier.abandoned(later).items()
    }
    return replace(ran, outcomes={**abandoned, **ran.outcomes}), bool(failed)


async def _kept_plan(
    context: RunContext, briefing: Briefing | None, earlier: Round | None = None
) -> Plan | str:
    """The plan, or why there is none. It is kept, since the tools may have changed by the next replay."""

    async def attempt() -> Json:
        try:
            return (
                await write_plan(context, await briefing(context) if briefing else Background(), earlier)
            ).to_json()
        except WilldoError as error:
            return str(error)

    kept = await context.caller.once(context.key, attempt)
    return kept if isinstance(kept, str) else Plan.from_json(kept)


def _outcome(ran: Execution, context: RunContext) -> Outcome:
    error, answer = not_done(ran.outcomes), plain_answer(final_results(ran.plan, ran.outcomes))
    results = {id: one.result for id, one in ran.outcomes.items() if one.status is StepStatus.DONE}
    return Outcome(ran.plan, error is None, answer, error, results, _message_id(context))


def _for_plans(context: RunContext) -> RunContext:
    return replace(context, tools=context.tools.for_audience(Audience.PLAN))


def _message_id(context: RunContext) -> str:
    return derived_id(context.run_id, context.key, "answer")
