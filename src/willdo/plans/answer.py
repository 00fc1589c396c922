"""What the person is told at the end of a plan."""

import json
from collections.abc import Callable, Mapping
from functools import partial

from willdo.core.errors import ModelError, TooLarge
from willdo.core.events import TextDelta
from willdo.core.model import Delta
from willdo.core.values import Json, shorten
from willdo.plans.digest import Digest
from willdo.plans.prompting import Window, ask_model, time_there
from willdo.tools.tool import RunContext


async def write_answer(
    digest: Callable[[int], Digest], plain: str, caveats: list[str], message_id: str, context: RunContext
) -> str:
    """Streams the model's answer. The caveats come from code, since a model may gloss over a failure."""
    streamed = False

    def stream(delta: Delta) -> None:
        nonlocal streamed
        streamed = streamed or not delta.is_reasoning
        context.emit(TextDelta(message_id, delta))

    system = context.prompts.render("plan_answer")
    question = partial(
        context.prompts.render, "plan_results", now=time_there(context), request=context.request
    )
    results = digest(Window(await context.model.window()).bytes_after(system, question(results="")))
    try:
        reply = await ask_model(context, "answer", system, question(results=results.text), on_delta=stream)
        text, unsent = reply.text, "" if streamed else reply.text
        caveats = [
            *left_out_notice(results),
            *["The answer was cut off at the model's limit."] * reply.cut_short,
            *caveats,
        ]
    except (ModelError, TooLarge) as error:
        text = f"The plan ran, but the model gave no answer. {error}\n\n{plain}"
        unsent = f"\n\n{text}" if streamed else text
    ending = "".join(f"\n\n{caveat}" for caveat in caveats)
    if unsent + ending:
        stream(Delta(unsent + ending))
    return text + ending


def left_out_notice(digest: Digest) -> list[str]:
    steps = shorten(", ".join(digest.left_out), 200)
    notice = f"The model saw only a part of the results of {steps}. The rest was too long, and was left out."
    return [notice] if steps else []


def plain_answer(results: Mapping[str, Json]) -> str:
    """Whole. Whatever tells of it, such as a notice, makes its own excerpt."""
    if len(results) == 1:
        return _shown(next(iter(results.values())))
    return "\n\n".join(f"**{id}**\n\n{_shown(result)}" for id, result in results.items())


def _shown(result: Json) -> str:
    if isinstance(result, dict) and len(result) == 1 and isinstance(only := next(iter(result.values())), str):
        result = only
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, indent=2)
    return f"```json\n{text}\n```" if isinstance(result, dict | list) else text
