"""Prepares a conversation for any provider: valid in form, within the window, and with valid tool names."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from willdo.core.messages import Message, Role
from willdo.core.model import Request, estimate_tokens
from willdo.core.values import as_text, derived_id

_NO_RESULT = "No result was recorded for this call."

_MESSAGE_TOKENS = 5
_ATTACHMENT_TOKENS = 800
_MIN_RESULT_LENGTH = 200
_MAX_NAME_LENGTH = 64


def repair_history(messages: Sequence[Message], *, short_ids: bool = False) -> list[Message]:
    """Gives each call a unique id and a result after it, and drops stray results and empty messages."""
    results = _results_by_call(messages)
    used: set[str] = set()
    valid = []
    for place, message in enumerate(messages):
        if message.role is Role.TOOL or not (
            message.text.strip() or message.attachments or message.tool_calls
        ):
            continue
        calls = [
            call.model_copy(update={"id": _unique_id(call.id, used, short_ids)})
            for call in message.tool_calls
        ]
        valid.append(message.model_copy(update={"tool_calls": tuple(calls)}) if calls else message)
        for number, call in enumerate(calls):
            result = results.get((place, number)) or Message(role=Role.TOOL, text=_NO_RESULT)
            valid.append(result.model_copy(update={"tool_call_id": call.id}))
    return valid


def alternate_roles(messages: Sequence[Message]) -> list[Message]:
    """Some chat templates insist that the user speaks first, and that user and assistant take turns."""
    turns: list[Message] = []
    for message in messages:
        last = turns[-1].role if turns else None
        if message.role is last and last is not Role.TOOL:
            message = _merge(turns.pop(), message)
        elif (last, message.role) == (None, Role.ASSISTANT):
            turns.append(Message(role=Role.USER, text="..."))
        elif (last, message.role) == (Role.TOOL, Role.USER):
            turns.append(Message(role=Role.ASSISTANT, text="..."))
        turns.append(message)
    return turns


def _results_by_call(messages: Sequence[Message]) -> dict[tuple[int, int], Message]:
    """Some models number their calls anew in each turn, so a result goes to the nearest call with its id."""
    waiting: dict[str | None, list[tuple[int, int]]] = {}
    results = {}
    for place, message in enumerate(messages):
        for number, call in reversed(list(enumerate(message.tool_calls))):
            waiting.setdefault(call.id, []).append((place, number))
        if message.role is Role.TOOL and waiting.get(message.tool_call_id):
            results[waiting[message.tool_call_id].pop()] = message
    return results


def _unique_id(call_id: str, used: set[str], short: bool) -> str:
    pattern = r"[A-Za-z0-9]{9}" if short else r"[!-~]{1,40}"
    while call_id in used or not re.fullmatch(pattern, call_id):
        call_id = derived_id(call_id, str(len(used)))[:9]
    used.add(call_id)
    return call_id


def _merge(first: Message, second: Message) -> Message:
    text = "\n\n".join(filter(None, (first.text, second.text)))
    return second.model_copy(update={"text": text, "attachments": first.attachments + second.attachments})


def fit_history(messages: list[Message], budget: int) -> list[Message]:
    """Keeps the last turn, and as many whole turns before it as fit. The user's message is never cut."""
    if count_tokens(messages) <= budget or not messages:
        return messages
    *earlier, last = _split_before(Role.USER, messages)
    last = _shrink_turn(last, budget)
    return _newest_that_fit(earlier, budget - count_tokens(last)) + last


def count_tokens(messages: Sequence[Message]) -> int:
    return sum(
        _MESSAGE_TOKENS
        + estimate_tokens(message.text)
        + _ATTACHMENT_TOKENS * len(message.attachments)
        + sum(
            _MESSAGE_TOKENS + estimate_tokens(call.name + as_text(call.args)) for call in message.tool_calls
        )
        for message in messages
    )


def _shrink_turn(turn: list[Message], budget: int) -> list[Message]:
    """Shortens the longest results. The earliest rounds of calls are dropped only if that is not enough."""
    opening, *rounds = _split_before(Role.ASSISTANT, turn)
    if not rounds or count_tokens(turn) <= budget:
        return turn
    smallest = [_truncate_results(messages, _MIN_RESULT_LENGTH) for messages in rounds]
    count = len(_newest_that_fit(smallest, budget - count_tokens(opening))) or len(rounds[-1])
    turn = opening + turn[-count:]
    caps = range(_MIN_RESULT_LENGTH, max(budget * 3, _MIN_RESULT_LENGTH + 1))
    fitting = bisect_right(caps, budget, key=lambda cap: count_tokens(_truncate_results(turn, cap)))
    return _truncate_results(turn, caps[max(fitting - 1, 0)])


def _truncate_results(messages: list[Message], characters: int) -> list[Message]:
    def cut(result: Message) -> Message:
        note = f"\n[Cut to fit: {len(result.text) - characters} more characters.]"
        shorter = result.text[:characters] + note
        return result.model_copy(update={"text": shorter}) if len(shorter) < len(result.text) else result

    return [cut(message) if message.role is Role.TOOL else message for message in messages]


def _newest_that_fit(groups: list[list[Message]], budget: int) -> list[Message]:
    first = len(groups)
    while first and (budget := budget - count_tokens(groups[first - 1])) >= 0:
        first -= 1
    return [message for group in groups[first:] for message in group]


def _split_before(role: Role, messages: list[Message]) -> list[list[Message]]:
    starts = [0, *(place for place, message in enumerate(messages) if place and message.role is role)]
    return [messages[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


class WireNames:
    """Maps tools' own names (`server.tool`) to the names that providers accept (`server__tool`)."""

    def __init__(self, names: Iterable[str]) -> None:
        self._wire: dict[str, str] = {}
        self._own: dict[str, str] = {}
        # Names that need no change choose first, so that a collision never renames such a tool.
        for name in sorted(set(names), key=lambda name: (_sanitise(name) != name, name)):
            wire = _sanitise(name)
            if not 0 < len(wire) <= _MAX_NAME_LENGTH or wire in self._own:
                wire = f"{wire[: _MAX_NAME_LENGTH - 9]}_{derived_id(name)[:8]}"
            self._wire[name], self._own[wire] = wire, name

    @classmethod
    def of(cls, request: Request) -> "WireNames":
        called = [call.name for message in request.messages for call in message.tool_calls]
        return cls([*(tool.name for tool in request.tools), *called])

    def wire(self, name: str) -> str:
        return self._wire[name]

    def own(self, written: str) -> str:
        """The tool that a model means, whether or not it was offered."""
        for name in written, written.removeprefix("functions."):
            if name in self._own or name in self._wire:
                return self._own.get(name, name)
        return written.replace("__", ".", 1)


def _sanitise(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.replace(".", "__"))
