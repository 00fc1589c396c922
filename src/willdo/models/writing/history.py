"""Makes any history a valid conversation."""

import re
from collections.abc import Sequence

from willdo.core.messages import Message, Role
from willdo.core.values import derived_id

NO_RESULT = "No result was recorded for this call."


def repaired(messages: Sequence[Message], *, short_ids: bool = False) -> list[Message]:
    """Each call has an id of its own and is followed by its result. Stray results and empty messages go."""
    results = _results(messages)
    used: set[str] = set()
    valid = []
    for place, message in enumerate(messages):
        if message.role is Role.TOOL or not (
            message.text.strip() or message.attachments or message.tool_calls
        ):
            continue
        calls = [
            call.model_copy(update={"id": _fresh(call.id, used, short_ids)}) for call in message.tool_calls
        ]
        valid.append(message.model_copy(update={"tool_calls": tuple(calls)}) if calls else message)
        for number, call in enumerate(calls):
            result = results.get((place, number)) or Message(role=Role.TOOL, text=NO_RESULT)
            valid.append(result.model_copy(update={"tool_call_id": call.id}))
    return valid


def alternating(messages: Sequence[Message]) -> list[Message]:
    """For chat templates that insist that the person speaks first, and that the two take turns."""
    turns: list[Message] = []
    for message in messages:
        last = turns[-1].role if turns else None
        if message.role is last and last is not Role.TOOL:
            message = _joined(turns.pop(), message)
        elif (last, message.role) == (None, Role.ASSISTANT):
            turns.append(Message(role=Role.USER, text="..."))
        elif (last, message.role) == (Role.TOOL, Role.USER):
            turns.append(Message(role=Role.ASSISTANT, text="..."))
        turns.append(message)
    return turns


def _results(messages: Sequence[Message]) -> dict[tuple[int, int], Message]:
    """By the place of their call. Some models number calls anew each turn, so the nearest call wins."""
    waiting: dict[str | None, list[tuple[int, int]]] = {}
    results = {}
    for place, message in enumerate(messages):
        for number, call in reversed(list(enumerate(message.tool_calls))):
            waiting.setdefault(call.id, []).append((place, number))
        if message.role is Role.TOOL and waiting.get(message.tool_call_id):
            results[waiting[message.tool_call_id].pop()] = message
    return results


def _fresh(call_id: str, used: set[str], short: bool) -> str:
    pattern = r"[A-Za-z0-9]{9}" if short else r"[!-~]{1,40}"
    while call_id in used or not re.fullmatch(pattern, call_id):
        call_id = derived_id(call_id, str(len(used)))[:9]
    used.add(call_id)
    return call_id


def _joined(first: Message, second: Message) -> Message:
    text = "\n\n".join(filter(None, (first.text, second.text)))
    return second.model_copy(update={"text": text, "attachments": first.attachments + second.attachments})
