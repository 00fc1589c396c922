"""What goes to Telegram and what comes from it, in willdo's own terms."""

from dataclasses import dataclass

from willdo.channels.telegram.styled import Styled


@dataclass(frozen=True)
class Button:
    label: str
    data: str


@dataclass(frozen=True)
class Post:
    """One message that Telegram will take as it is."""

    content: Styled
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True)
class Press:
    id: str
    data: str


@dataclass(frozen=True)
class Update:
    """A message or a press of a button, in a private chat."""

    id: str
    chat: int
    sender: str
    text: str = ""
    about: int | None = None
    """The message that it replies to, or that holds the button."""
    press: Press | None = None
