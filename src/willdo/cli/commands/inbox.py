"""Show reminders, and how jobs ended."""

import sys

import click

from willdo.cli.connection import connect
from willdo.cli.notices import indented, mark_read
from willdo.cli.nouns import limit_option, noun
from willdo.cli.output import Json, json_option, moment, say, show, wants_json


@click.command()
@click.option("--unread", is_flag=True, help="Leave out those that have been shown before.")
@limit_option
@json_option
def listing(unread: bool, limit: int) -> None:
    """Show the latest notices, and on a terminal mark them as read."""
    api = connect(notices=False)
    notices = api.items("/api/inbox", limit, unread=unread)
    show(
        {"items": notices},
        lambda: _say_all(notices, "Nothing is unread." if unread else "The inbox is empty."),
    )
    if sys.stdout.isatty() and not wants_json():
        mark_read(api, notices)


command = noun(listing)


@command.command()
@json_option
def read() -> None:
    """Mark every notice as read."""
    connect(notices=False).post("/api/inbox/read", {})
    show({"unread": 0}, "Nothing is unread now.")


def _say_all(notices: list[Json], empty: str) -> None:
    if not notices:
        say(empty)
    for notice in reversed(notices):
        say(f"{'○' if notice['read'] else '●'} {moment(notice['created_at'])}  ", fg="cyan", nl=False)
        say(indented(notice))
