"""Putting one question to the model, within its window."""

from collections.abc import Callable
from dataclasses import dataclass

from willdo.core.errors import TooLarge
from willdo.core.messages import Message, Role
from willdo.core.model import OnDelta, Reply, Request, estimate_tokens
from willdo.core.values import JsonObject
from willdo.tools.tool import RunContext

_REPLY_TOKENS = 8_192
_DATA_BYTES = 200_000
_FRAMING_TOKENS = 100


@dataclass(frozen=True)
class Window:
    """How a model's window is shared between a prompt and its reply."""

    tokens: int

    @property
    def reply(self) -> int:
        return min(self.tokens // 4, _REPLY_TOKENS)

    def left_after(self, *texts: str) -> int:
        return self.tokens - self.reply - _FRAMING_TOKENS - sum(map(estimate_tokens, texts))

    def bytes_after(self, *texts: str) -> int:
        """Room for results. They are denser than prose: many models spend a token on each digit."""
        return min(self.left_after(*texts) * 3 // 2, _DATA_BYTES)


async def ask_model(
    context: RunContext,
    purpose: str,
    system: str,
    *turns: str,
    on_delta: OnDelta | None = None,
    attachments: tuple[JsonObject, ...] = (),
) -> Reply:
    """The turns alternate, from the person's. The place of the context is the request's key."""
    window = Window(await context.model.window())
    if window.left_after(system, *turns) < 0:
        raise TooLarge(
            f"This does not fit the model's window of {window.tokens:,} tokens. Shorten the request."
        )
    messages = [
        Message(role=Role.ASSISTANT if number % 2 else Role.USER, text=text)
        for number, text in enumerate(turns)
    ]
    messages[-1] = messages[-1].model_copy(update={"attachments": attachments})
    temperature = None if purpose == "answer" else 0
    request = Request(
        context.key, purpose, system, messages, max_tokens=window.reply, temperature=temperature
    )
    return await context.model.reply(request, on_delta)


def time_there(context: RunContext) -> str:
    """The time in the person's zone."""
    return f"{context.clock().astimezone(context.zone):%A %Y-%m-%d %H:%M} ({context.zone.key})"


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def within(size: int, write: Callable[[int], str]) -> str:
    """What `write` gives for as many characters as fit this many bytes."""
    characters = max(size, 1)
    while (taken := size_of(text := write(characters))) > size and characters > 1:
        characters = max(1, min(characters * max(size, 0) // taken, characters * 9 // 10))
    return text
