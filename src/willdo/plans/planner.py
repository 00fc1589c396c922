"""One model call writes the whole graph with its arguments. A plan that fails the check gets one repair."""

from collections.abc import Callable, Sequence
from functools import partial

from willdo.core.errors import InvalidInput, ModelError
from willdo.core.model import Reply, estimate_tokens
from willdo.core.values import as_text, shorten
from willdo.plans.asking import Room, ask, today, within
from willdo.plans.check import check_plan
from willdo.plans.forms import read_plan
from willdo.plans.grammar import plan_grammar
from willdo.plans.listing import list_tool
from willdo.plans.mend import mend
from willdo.plans.plan import Plan, Step
from willdo.plans.references import escape, map_strings
from willdo.plans.run_on import HEADING, without_run_on
from willdo.tools.tool import Context, Tool

_SMALL_WINDOW = 8_192
_TOOL_TOKENS = 16_000


class NoPlan(ModelError):
    """The model answered, and not with a plan that can run."""


async def write_plan(
    request: str,
    context: Context,
    *,
    note: str = "",
    earlier: Sequence[Step] = (),
    complete: Callable[[Plan], Plan] = lambda plan: plan,
) -> Plan:
    """A checked plan. A replan adds a `note`, and `complete` joins the new steps to the `earlier` ones."""
    room = Room(await context.model.window())
    prompt, shown = await _prompt(request, note, room, context)
    # A replan writes only some of the steps. A repair that was held to the grammar would repeat the draft.
    grammar = None if note else plan_grammar(request, shown)

    async def judged(reply: Reply, doubts_count: bool) -> Plan:
        plan, doubts = mend(_read(reply, request), await context.tools.all(), earlier)
        try:
            plan = await check_plan(complete(plan), context.tools, context.variables)
        except InvalidInput as error:
            raise InvalidInput("\n".join([str(error), *doubts])) from None
        if doubts and doubts_count:
            raise InvalidInput("\n".join(doubts))
        return plan

    draft = await ask(context.at("draft"), "plan", *prompt, grammar=grammar)
    try:
        return await judged(draft, doubts_count=True)
    except InvalidInput as error:
        turns = _repair_turns(draft.text, str(error), room.left_after(*prompt) * 3, context)
    repaired = await ask(context.at("repair"), "plan", *prompt, *turns)
    try:
        return await judged(repaired, doubts_count=False)
    except InvalidInput as error:
        raise NoPlan(f"The model could not write a plan that passes the check.\n{error}") from None


async def _prompt(request: str, note: str, room: Room, context: Context) -> tuple[list[str], list[Tool]]:
    """The system message with the turns, and the tools shown. A small model follows examples better as turns.

    While all the tools fit, everything before the time is the same for every request, and so is cached.
    """
    turns = context.prompts.render("plan_examples").split("\n---\n")
    opening = [context.prompts.render("planner"), *turns[: len(turns) // 2 * 2]]
    question = partial(context.prompts.render, "plan_request", now=today(context), request=request)
    listed = partial(list_tool, detailed=room.window > _SMALL_WINDOW)
    for_repair = room.window // 8
    tokens = max(0, min(room.left_after(*opening, question(tools=""), note) - for_repair, _TOOL_TOKENS))
    tools = await context.tools.select(request, tokens, lambda tool: estimate_tokens(listed(tool)) + 1)
    return [*opening, question(tools="\n".join(map(listed, tools))) + note], tools


def _read(reply: Reply, request: str) -> Plan:
    text = without_run_on(reply.text, request)
    if reply.cut_short and text == reply.text:
        raise InvalidInput("The plan was cut off before its end. Write a shorter one.")
    if reply.tool_calls and not any(call.problem for call in reply.tool_calls):
        calls = enumerate(reply.tool_calls, 1)
        steps = [
            {"id": f"S{n}", "tool": call.name, "args": map_strings(call.args, escape)} for n, call in calls
        ]
        return read_plan(as_text(steps), "The reply")
    # A heading quotes the request, which may hold anything that looks like code.
    return read_plan(HEADING.sub("", text), "The reply", repair=True)


def _repair_turns(draft: str, problems: str, size: int, context: Context) -> tuple[str, str]:
    complaint = within(
        size * 2 // 3, lambda most: context.prompts.render("plan_repair", problems=shorten(problems, most))
    )
    left = size - len(complaint.encode(errors="replace")) - 10
    return within(left, partial(shorten, draft or "(nothing)")), complaint
