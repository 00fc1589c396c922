"""Putting one question to the model, within its window."""

from collections.abc import Callable
from dataclasses import dataclass

from willdo.core.errors import TooLarge
from willdo.core.messages import Message, Role
from willdo.core.model import OnDelta, Reply, Request, estimate_tokens
from willdo.tools.tool import Context

_REPLY_TOKENS = 8_192
_MATERIAL_BYTES = 40_000
_FRAMING_TOKENS = 100


@dataclass(frozen=True)
class Room:
    """How a window is shared between a prompt and its reply."""

    window: int

    @property
    def reply(self) -> int:
        return min(self.window // 4, _REPLY_TOKENS)

    def left_after(self, *texts: str) -> int:
        return self.window - self.reply - _FRAMING_TOKENS - sum(map(estimate_tokens, texts))

    def bytes_after(self, *texts: str) -> int:
        """Room for results. They are denser than prose: many models spend a token on each digit."""
        return min(self.left_after(*texts) * 3 // 2, _MATERIAL_BYTES)


async def ask(
    context: Context,
    purpose: str,
    system: str,
    *turns: str,
    on_delta: OnDelta | None = None,
    grammar: str | None = None,
) -> Reply:
    """The turns alternate, from the person's. The place of the context is the request's key."""
    room = Room(await context.model.window())
    if room.left_after(system, *turns) < 0:
        raise TooLarge(
            f"This does not fit the model's window of {room.window:,} tokens. Shorten the request."
        )
    messages = [
        Message(role=Role.ASSISTANT if number % 2 else Role.USER, text=text)
        for number, text in enumerate(turns)
    ]
    temperature = 0 if purpose in ("plan", "arguments") else None
    request = Request(
        context.key,
        purpose,
        system,
        messages,
        max_tokens=room.reply,
        temperature=temperature,
        grammar=grammar,
    )
    return await context.model.reply(request, on_delta)


def today(context: Context) -> str:
    return f"{context.clock().astimezone(context.zone):%A %Y-%m-%d %H:%M} ({context.zone.key})"


def within(size: int, write: Callable[[int], str]) -> str:
    """What `write` gives for as many characters as fit this many bytes."""
    characters = max(size, 1)
    while (taken := len((text := write(characters)).encode(errors="replace"))) > size and characters > 1:
        characters = max(1, min(characters * max(size, 0) // taken, characters * 9 // 10))
    return text
