"""What the person is told at the end of a plan."""

import json
from collections.abc import Mapping
from functools import partial

from willdo.core.errors import ModelError, TooLarge
from willdo.core.events import StepStatus, Writing
from willdo.core.model import Delta
from willdo.core.values import Json, shorten
from willdo.plans.asking import Room, ask, today
from willdo.plans.digest import digest
from willdo.plans.endings import Ending
from willdo.plans.executor import dependencies
from willdo.plans.plan import Plan
from willdo.tools.tool import Context

_PLAIN_CHARACTERS = 20_000


async def write_answer(
    request: str, plan: Plan, endings: Mapping[str, Ending], caveat: str, message_id: str, context: Context
) -> str:
    """Streams the model's answer. The caveat comes from code, since a model may gloss over a failure."""
    streamed = False

    def stream(delta: Delta) -> None:
        nonlocal streamed
        streamed = streamed or not delta.is_reasoning
        context.emit(Writing(message_id, delta))

    system = context.prompts.render("plan_answer")
    question = partial(context.prompts.render, "plan_results", now=today(context), request=request)
    results = digest(endings, Room(await context.model.window()).bytes_after(system, question(results="")))
    try:
        text = (await ask(context, "answer", system, question(results=results), on_delta=stream)).text
        unsent = "" if streamed else text
    except (ModelError, TooLarge) as error:
        text = f"The plan ran, but the model gave no answer. {error}\n\n{plain_answer(plan, endings)}"
        unsent = f"\n\n{text}" if streamed else text
    ending = f"\n\n{caveat}" if caveat else ""
    if unsent + ending:
        stream(Delta(unsent + ending))
    return text + ending


def plain_answer(plan: Plan, endings: Mapping[str, Ending]) -> str:
    """The results that no finished step went on to use."""
    done = [id for id, ending in endings.items() if ending.status is StepStatus.DONE]
    needs = dependencies(plan)
    used = {name for id in done for name in needs[id]}
    final = [id for id in done if id not in used]
    share = max(_PLAIN_CHARACTERS // max(len(final), 1), 100)
    if len(final) == 1:
        return _shown(endings[final[0]].result, share)
    return "\n\n".join(f"**{id}**\n\n{_shown(endings[id].result, share)}" for id in final)


def _shown(result: Json, characters: int) -> str:
    if isinstance(result, dict) and len(result) == 1 and isinstance(only := next(iter(result.values())), str):
        result = only
    if isinstance(result, str):
        return shorten(result, characters)
    text = shorten(json.dumps(result, ensure_ascii=False, indent=2), characters)
    return f"```json\n{text}\n```" if isinstance(result, dict | list) else text
