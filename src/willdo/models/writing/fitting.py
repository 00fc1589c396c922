"""Fits a valid conversation into a number of tokens."""

from bisect import bisect_right
from collections.abc import Sequence

from willdo.core.messages import Message, Role
from willdo.core.model import estimate_tokens
from willdo.core.values import as_text

_MESSAGE_TOKENS = 5
_ATTACHMENT_TOKENS = 800
_SHORTEST_RESULT = 200


def fitted(messages: list[Message], room: int) -> list[Message]:
    """The last turn, and as many whole turns before it as fit. The person's last words are never cut."""
    if tokens(messages) <= room or not messages:
        return messages
    *earlier, last = _split_before(Role.USER, messages)
    last = _squeezed(last, room)
    return _latest(earlier, room - tokens(last)) + last


def tokens(messages: Sequence[Message]) -> int:
    return sum(
        _MESSAGE_TOKENS
        + estimate_tokens(message.text)
        + _ATTACHMENT_TOKENS * len(message.attachments)
        + sum(
            _MESSAGE_TOKENS + estimate_tokens(call.name + as_text(call.args)) for call in message.tool_calls
        )
        for message in messages
    )


def _squeezed(turn: list[Message], room: int) -> list[Message]:
    """Shortens the longest results. Only if that is not enough do the earliest rounds of calls go."""
    opening, *rounds = _split_before(Role.ASSISTANT, turn)
    if not rounds or tokens(turn) <= room:
        return turn
    smallest = [_capped(messages, _SHORTEST_RESULT) for messages in rounds]
    count = len(_latest(smallest, room - tokens(opening))) or len(rounds[-1])
    turn = opening + turn[-count:]
    caps = range(_SHORTEST_RESULT, max(room * 3, _SHORTEST_RESULT + 1))
    fitting = bisect_right(caps, room, key=lambda cap: tokens(_capped(turn, cap)))
    return _capped(turn, caps[max(fitting - 1, 0)])


def _capped(messages: list[Message], characters: int) -> list[Message]:
    def cut(result: Message) -> Message:
        note = f"\n[Cut to fit: {len(result.text) - characters} more characters.]"
        shorter = result.text[:characters] + note
        return result.model_copy(update={"text": shorter}) if len(shorter) < len(result.text) else result

    return [cut(message) if message.role is Role.TOOL else message for message in messages]


def _latest(groups: list[list[Message]], room: int) -> list[Message]:
    first = len(groups)
    while first and (room := room - tokens(groups[first - 1])) >= 0:
        first -= 1
    return [message for group in groups[first:] for message in group]


def _split_before(role: Role, messages: list[Message]) -> list[list[Message]]:
    starts = [0, *(place for place, message in enumerate(messages) if place and message.role is role)]
    return [messages[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
