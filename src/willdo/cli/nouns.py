"""What commands such as `runs` and `jobs` have in common."""

import sys
from collections.abc import Sequence

import click

from willdo.core.errors import InvalidInput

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


def noun(listing: click.Command) -> click.Group:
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


def joined(words: Sequence[str]) -> str:
    """Text that was typed with or without quotes. The word `-` stands for standard input."""
    text = " ".join(f"\n\n{_standard_input()}\n\n" if word == "-" else word for word in words).strip()
    if not text:
        raise InvalidInput("The text is empty. Write it after the command.")
    return text.encode(errors="replace").decode()


def _standard_input() -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace")
