"""What the outbox hands to a channel, and what a channel can say back."""

from dataclasses import dataclass
from typing import Protocol

from willdo.core.errors import Unavailable
from willdo.core.values import shorten
from willdo.store.channels import Channel
from willdo.store.questions import Question

_TITLE_CHARACTERS = 80


@dataclass(frozen=True)
class Letter:
    id: str
    """The same at every attempt, so that a receiver can drop a repeat."""
    text: str
    page: str
    """The address of willdo's page."""
    question: Question | None = None
    parts_sent: int = 0

    @property
    def title(self) -> str:
        return shorten(" ".join(self.text.strip().partition("\n")[0].split()), _TITLE_CHARACTERS)

    @property
    def one_way_text(self) -> str:
        """For a channel that takes no answers. A call's arguments are shown only where it can be approved."""
        if self.question is None:
            return self.text
        options = "".join(f"\n- {option}" for option in self.question.options)
        return f"{self.text}{options}\n\nAnswer at {self.page} or with `willdo questions`."


@dataclass(frozen=True)
class Sent:
    receipt: int | None = None
    more: bool = False
    """The letter has another part to go."""


class TryLater(Unavailable):
    """The channel cannot take anything just now."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """How long the other side asked for."""


class Sender(Protocol):
    async def send(self, channel: Channel, letter: Letter) -> Sent:
        """Send the next part. `Unavailable` and `ToolCut` are tried again; any other error is final."""
