"""Makes a call that the model asked for, and words its outcome for the model."""

from contextlib import suppress
from dataclasses import dataclass

from willdo.core.calls import Call, CallStatus
from willdo.core.errors import WilldoError
from willdo.core.messages import ToolCall
from willdo.core.values import JsonObject, as_text, shorten
from willdo.tools.arguments import mend_arguments
from willdo.tools.results import excerpt
from willdo.tools.tool import Audience, Context, Tool


@dataclass(frozen=True)
class Acted:
    call: Call
    text: str
    """What the model is told."""
    confirmation: str | None
    """What the person is told, in the tool's own words, by a tool that ends the turn."""


async def act_on(wish: ToolCall, offered: Tool | None, here: Context, characters: int) -> Acted:
    args = _mended(wish, offered)
    if wish.problem:
        unread = Call(
            key=here.key, step=wish.id, tool=wish.name, status=CallStatus.FAILED, error=wish.problem
        )
        call = await here.caller.record(unread)
    else:
        call = await here.caller.call(here.key, wish.name, args, step=wish.id)
    return Acted(call, _report(call, args, characters), await _confirmation(call, here))


def _mended(wish: ToolCall, offered: Tool | None) -> JsonObject:
    with suppress(WilldoError):  # The call's own check will say what is wrong.
        return mend_arguments(offered, wish.args) if offered else wish.args
    return wish.args


def _report(call: Call, asked: JsonObject, characters: int) -> str:
    if call.status is CallStatus.UNKNOWN:
        return f"It is not known whether this was done. {shorten(call.error or '', characters)}"
    if call.status is not CallStatus.DONE:
        return f"Not done. {shorten(call.error or '', characters)}"
    result = excerpt(call.result, call.id, characters) or "(empty)"
    if call.args == asked:
        return result
    return f"It ran with these arguments: {shorten(as_text(call.args), characters // 4)}\n{result}"


async def _confirmation(call: Call, here: Context) -> str | None:
    message = call.result.get("message") if isinstance(call.result, dict) else None
    if here.audience is Audience.CHAT and call.tool and isinstance(message, str):
        with suppress(WilldoError):
            return message if (await here.tools.find(call.tool)).ends_turn else None
    return None
