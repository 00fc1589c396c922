"""Text that is piped to a command. Someone else may have written it, so it is outside content."""

import os
import select
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from willdo.cli.nouns import joined
from willdo.cli.output import note
from willdo.core.errors import TooLarge
from willdo.core.limits import BODY_BYTES

_IDLE_SECONDS = 3


@dataclass(frozen=True)
class Request:
    text: str
    typed: str | None = None
    """The person's own words, if the text holds piped text too."""


def request_from(words: Sequence[str]) -> Request:
    """The words with whatever is piped in. With no other words, standard input is the request itself."""
    typed = [word for word in words if word != "-"]
    if not "".join(typed).strip():
        return Request(joined(words or ([] if sys.stdin is None or sys.stdin.isatty() else ["-"])))
    if "-" in words:
        return Request(joined(words), joined(typed))
    piped = _waiting_input().decode("utf-8-sig", "replace")
    return (
        Request(f"{joined(typed)}\n\n{piped.strip()}", joined(typed))
        if piped.strip()
        else Request(joined(typed))
    )


def _waiting_input() -> bytes:
    """Standard input may only be inherited, and never end. So a pipe is read until it falls silent."""
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    descriptor = sys.stdin.fileno()
    # A file that is partly read belongs to a loop around this command.
    if stat.S_ISREG(os.fstat(descriptor).st_mode) and os.lseek(descriptor, 0, os.SEEK_CUR):
        return b""
    content = bytearray()
    while select.select([descriptor], [], [], _IDLE_SECONDS)[0]:
        if not (chunk := os.read(descriptor, 1 << 20)):
            return bytes(content)
        if len(content := content + chunk) > BODY_BYTES:
            raise TooLarge(f"More than {BODY_BYTES:,} bytes are piped in. Send less.")
    went_on = "with what had come" if content else "without it"
    note(
        f"Standard input was silent for {_IDLE_SECONDS} seconds, so I went on {went_on}. Add - to wait.",
        dim=True,
    )
    return bytes(content)
