"""The options and inputs that several commands share: typed words, piped text and plan files."""

import os
import select
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from willdo.cli.output import Json, echo_err
from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import BODY_BYTES, PLAN_BYTES
from willdo.core.text import decode_text

limit_option = click.option(
    "-n",
    "--limit",
    metavar="N",
    type=click.IntRange(1, 10_000),
    default=20,
    show_default=True,
    help="The most to list.",
)

rehearse_option = click.option(
    "--rehearse", is_flag=True, help="Make its reads, and list its writes without making them."
)


_IDLE_SECONDS = 3


def list_group(listing: click.Command) -> click.Group:
    """A group in which `willdo NOUN` is short for `willdo NOUN list`."""

    @click.pass_context
    def list_when_bare(context: click.Context, /, **options: object) -> None:
        if not context.invoked_subcommand:
            context.invoke(listing, **options)

    return click.Group(
        commands={"list": listing},
        params=listing.params,
        callback=list_when_bare,
        invoke_without_command=True,
    )


def join_words(words: Sequence[str]) -> str:
    """Joins words that were typed with or without quotes. The word `-` stands for standard input."""
    text = " ".join(f"\n\n{_standard_input()}\n\n" if word == "-" else word for word in words).strip()
    if not text:
        raise InvalidInput("The text is empty. Write it after the command.")
    return text.encode(errors="replace").decode()


def _standard_input() -> str:
    return decode_text(sys.stdin.buffer.read(), errors="replace")


@dataclass(frozen=True)
class UserInput:
    text: str
    typed: str | None = None
    """The words that the person typed, if the text also holds piped text, which is outside content."""


def read_input(words: Sequence[str]) -> UserInput:
    """Joins the typed words with any piped text. With no words, standard input is the request itself."""
    typed = [word for word in words if word != "-"]
    if not "".join(typed).strip():
        return UserInput(join_words(words or ([] if sys.stdin is None or sys.stdin.isatty() else ["-"])))
    if "-" in words:
        return UserInput(join_words(words), join_words(typed))
    piped = decode_text(_read_piped(), errors="replace")
    return (
        UserInput(f"{join_words(typed)}\n\n{piped.strip()}", join_words(typed))
        if piped.strip()
        else UserInput(join_words(typed))
    )


def _read_piped() -> bytes:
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
    echo_err(
        f"Standard input was silent for {_IDLE_SECONDS} seconds, so I went on {went_on}. Add - to wait.",
        dim=True,
    )
    return bytes(content)


def read_plan_file(path: str | Path) -> Json:
    from willdo.plans import read_plan

    return read_plan(read_plan_text(path), str(path)).to_json()


def read_plan_text(path: str | Path) -> str:
    """Reads a plan file, where `-` stands for standard input."""
    try:
        with click.open_file(path, "rb") as file:
            content: bytes = file.read(PLAN_BYTES + 1)
        if len(content) > PLAN_BYTES:
            raise TooLarge(f"{path} is larger than {PLAN_BYTES:,} bytes. Split it.")
        return decode_text(content, path)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}. Give the path of a plan file.") from None
