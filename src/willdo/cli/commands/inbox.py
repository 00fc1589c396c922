"""Show reminders, and how jobs ended."""

import click

from willdo.cli.connection import connect
from willdo.cli.output import json_option, moment, show_list


@click.command()
@json_option
def command() -> None:
    columns = {"when": lambda notice: moment(notice["created_at"]), "notice": lambda notice: notice["text"]}
    show_list(connect().items("/api/inbox", 20), columns, "The inbox is empty.")
