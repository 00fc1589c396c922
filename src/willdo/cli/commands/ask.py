"""Say one thing, and see the reply."""

import click

from willdo.cli.connection import connect
from willdo.cli.outcomes import finish
from willdo.cli.output import json_option
from willdo.cli.piped import request_from
from willdo.cli.turns import choose_thread, continue_option, take_turn, thread_option


@click.command()
@click.argument("text", nargs=-1)
@continue_option
@thread_option
@json_option
def command(text: tuple[str, ...], latest: bool, thread: str | None) -> None:
    """Say one thing, and see the reply. `willdo "TEXT"` is short for this.

    Piped text is attached, as in `git diff | willdo "Review this"`.
    The word `-` says where it goes, and waits for all of it.
    """
    said = request_from(text)
    api = connect()
    finish(take_turn(api, choose_thread(api, latest, thread), said.text, said.typed))
