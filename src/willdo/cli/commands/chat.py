"""Chat in the terminal."""

import sys

import click

from willdo.cli.connection import connect
from willdo.cli.outcomes import explain
from willdo.cli.output import has_terminal
from willdo.cli.turns import choose_thread, continue_option, take_turn, thread_option


@click.command()
@continue_option
@thread_option
def command(latest: bool, thread: str | None) -> None:
    """Chat in the terminal. With no terminal, each line of standard input is a turn."""
    api = connect()
    thread_id = choose_thread(api, latest, thread)
    if has_terminal():
        from willdo.cli.conversation import Conversation

        Conversation(api, thread_id).hold()
        return
    for line in sys.stdin.buffer:
        text = line.decode("utf-8-sig", "replace").strip()
        if text and (status := explain(take_turn(api, thread_id, text))):
            sys.exit(status)
