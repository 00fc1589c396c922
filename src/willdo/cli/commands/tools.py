"""List and search tools, and manage the MCP servers that offer them."""

import click

from willdo.cli import discovery
from willdo.cli.connection import connect
from willdo.cli.output import json_option, show_list

_COLUMNS = {"name": lambda tool: tool["name"], "description": lambda tool: tool["description"]}


@click.group(invoke_without_command=True, commands=discovery.additions("tools"))
@json_option
@click.pass_context
def command(context: click.Context) -> None:
    if not context.invoked_subcommand:
        show_list(connect().get("/api/tools")["items"], _COLUMNS, "There are no tools.")
