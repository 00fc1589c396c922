"""Makes a call that the model asked for, and words its outcome for the model."""

import json
from contextlib import suppress
from dataclasses import dataclass

from willdo.core.calls import TEXT_SUFFIX, Call, CallStatus
from willdo.core.errors import WilldoError
from willdo.core.messages import ToolCall
from willdo.core.values import Json, JsonObject, as_text, shorten
from willdo.tools.results import excerpt, json_or_text
from willdo.tools.tool import Audience, RunContext


@dataclass(frozen=True)
class Acted:
    call: Call
    text: str
    """What the model is told."""
    confirmation: str | None
    """What the person is told, in the tool's own words, by a tool that ends the turn."""


async def act_on(wish: ToolCall, here: RunContext, characters: int) -> Acted:
    if wish.problem:
        unread = Call(
            key=here.key, step=wish.id, tool=wish.name, status=CallStatus.FAILED, error=wish.problem
        )
        call = await here.caller.record(unread)
    else:
        call = await here.caller.call(here.key, wish.name, wish.args, step=wish.id)
    return Acted(call, _report(call, wish.args, characters), await _confirmation(call, here))


def _report(call: Call, asked: JsonObject, characters: int) -> str:
    if call.status is CallStatus.UNKNOWN:
        return f"It is not known whether this was done. {shorten(call.error or '', characters)}"
    if call.is_rehearsed:
        return f"{call.error} Go on as if it had worked, do not repeat it, and say what you would have done."
    if call.status is not CallStatus.DONE:
        cause = " ".join(filter(None, [call.error, _text_beside(call)]))
        return f"Not done. {shorten(cause, characters)}"
    result = _shown_result(call, characters) or "(empty)"
    if call.args == asked:
        return result
    return f"It ran with these arguments: {shorten(as_text(call.args), characters // 4)}\n{result}"


def _shown_result(call: Call, characters: int) -> str:
    if beside := _text_beside(call):
        result = excerpt(call.result, call.id, max(characters // 2, characters - len(beside) - 1))
        return f"{excerpt(beside, call.id + TEXT_SUFFIX, characters - len(result) - 1)}\n{result}"
    if call.text and len(call.text) <= characters and _lost_digits(call.text, call.result):
        return call.text
    return excerpt(call.result, call.id, characters)


def _text_beside(call: Call) -> str | None:
    """The text that came beside structured content, and not the text that the result was parsed from."""
    return call.text if call.text and json_or_text(call.text) != call.result else None


def _lost_digits(text: str, result: Json) -> bool:
    """Whether parsing changed how a number is written, as from 3.10 to 3.1. Layout does not count."""
    return bool(json.loads(text, parse_float=str) != json.loads(json.dumps(result), parse_float=str))


async def _confirmation(call: Call, here: RunContext) -> str | None:
    message = call.result.get("message") if isinstance(call.result, dict) else None
    if here.audience is Audience.CHAT and call.tool and isinstance(message, str):
        with suppress(WilldoError):
            return message if (await here.tools.find(call.tool)).ends_turn else None
    return None
