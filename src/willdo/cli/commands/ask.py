"""Say one thing, and see the reply."""

import sys

import click

from willdo.cli.connection import connect
from willdo.cli.nouns import joined
from willdo.cli.outcomes import finish
from willdo.cli.output import json_option
from willdo.cli.turns import choose_thread, continue_option, take_turn, thread_option


@click.command()
@click.argument("text", nargs=-1)
@continue_option
@thread_option
@json_option
def command(text: tuple[str, ...], latest: bool, thread: str | None) -> None:
    """Say one thing, and see the reply. `willdo "TEXT"` is short for this.

    The word `-` stands for standard input, as in `git diff | willdo ask "Review this:" -`.
    """
    said = joined(text or ([] if sys.stdin.isatty() else ["-"]))
    api = connect()
    finish(take_turn(api, choose_thread(api, latest, thread), said))
