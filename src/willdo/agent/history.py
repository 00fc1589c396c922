"""Keeps a long thread within the window by folding its oldest turns into a summary, with no model."""

from collections.abc import Sequence
from typing import TypeVar
from zoneinfo import ZoneInfo

from willdo.agent.briefing import time_of_day
from willdo.core.messages import Message, Role
from willdo.core.model import estimate_tokens
from willdo.core.values import as_text, shorten
from willdo.store.messages import StoredMessage

M = TypeVar("M", bound=Message)

_TIME_TOKENS = 20
"""What `with_times` adds to a turn."""


def split_history(messages: Sequence[M], tokens: int) -> tuple[Sequence[M], Sequence[M]]:
    """The whole turns to fold, and those to keep.

    Nothing is folded until the budget is passed, and then half of it goes. Many turns in a row so share
    one prefix, where dropping a turn each time would miss the model's cache each time.
    """
    sizes = [_tokens(message) for message in messages]
    remaining, cut = sum(sizes), 0
    if remaining > tokens:
        for place, message in enumerate(messages):
            if message.role is Role.USER:
                cut = place
                if remaining <= tokens // 2:
                    break
            remaining -= sizes[place]
    return messages[:cut], messages[cut:]


def _tokens(message: Message) -> int:
    own = estimate_tokens(message.text + as_text([call.args for call in message.tool_calls]))
    return own + (_TIME_TOKENS if message.role is Role.USER else 0)


def with_times(messages: Sequence[StoredMessage], zone: ZoneInfo) -> list[Message]:
    """Each of the person's messages starts with when it was said. That never changes, so the prefix holds."""

    def timed(message: StoredMessage) -> Message:
        told = time_of_day(message.created_at.astimezone(zone))
        return message.model_copy(update={"text": f"{told}\n{message.text}"})

    return [timed(message) if message.role is Role.USER else message for message in messages]


def summarise(summary: str, folded: Sequence[Message], characters: int) -> str:
    """A line for each turn, with most room for the person's words. The oldest lines drop out."""
    lines = summary.splitlines()
    for message in folded:
        text = " ".join(message.text[:1_000].split())
        if message.role is Role.USER:
            lines.append(f"Person: {shorten(text, 240)}")
        elif message.role is Role.ASSISTANT and lines:
            used = "".join(f" [{call.name}]" for call in message.tool_calls)
            lines[-1] = shorten(lines[-1] + (used or f" | You: {shorten(text, 120)}"), 400)
    kept: list[str] = []
    while lines and (characters := characters - len(lines[-1]) - 1) >= 0:
        kept.append(lines.pop())
    return "\n".join(reversed(kept))


def results_beside_calls(messages: Sequence[Message]) -> list[Message]:
    """A result may be stored long after its call, when an approval or a job's news came between."""
    results = {one.tool_call_id: one for one in messages if one.role is Role.TOOL}
    ordered: list[Message] = []
    for message in messages:
        if message.role is not Role.TOOL:
            ordered += [message, *(results[call.id] for call in message.tool_calls if call.id in results)]
    return ordered


def transcript(messages: Sequence[Message], characters: int = 3_000) -> str:
    """The end of a conversation as text, for a model that was not part of it."""
    lines: list[str] = []
    for message in reversed(messages):
        if message.text and message.role is not Role.TOOL and characters > 50:
            speaker = "Person" if message.role is Role.USER else "Assistant"
            lines.append(f"{speaker}: {shorten(message.text, characters * 2 // 3)}")
            characters -= len(lines[-1])
    return "\n".join(reversed(lines))
