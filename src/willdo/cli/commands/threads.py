"""List and search chat threads."""

import click

from willdo.cli.connection import connect
from willdo.cli.nouns import limit_option
from willdo.cli.output import json_option, moment, show_list


@click.command()
@click.argument("text", nargs=-1)
@limit_option
@json_option
def command(text: tuple[str, ...], limit: int) -> None:
    """List chat threads, or those that hold TEXT. `willdo chat --thread ID` goes on with one."""
    columns = {
        "id": lambda thread: thread["id"],
        "last": lambda thread: moment(thread["updated_at"]),
        "title": lambda thread: thread["title"],
    }
    show_list(connect().items("/api/threads", limit, query=" ".join(text)), columns, "No thread is found.")
