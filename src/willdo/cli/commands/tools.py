"""List and search tools, and manage the MCP servers that offer them."""

import click

from willdo.cli import discovery
from willdo.cli.connection import connect
from willdo.cli.nouns import joined, limit_option, noun
from willdo.cli.output import json_option, one_line, show_list

_COLUMNS = {
    "name": lambda tool: tool["name"],
    "policy": lambda tool: tool["policy"],
    "description": lambda tool: one_line(tool["description"], 200),
}


@click.command()
@json_option
def listing() -> None:
    """List every tool, and whether it asks before it runs."""
    show_list(connect().get("/api/tools", limit=10_000)["items"], _COLUMNS, "There are no tools.")


command = noun(listing)


@command.command()
@click.argument("text", nargs=-1, required=True)
@limit_option
@json_option
def search(text: tuple[str, ...], limit: int) -> None:
    """List the tools that best match some words."""
    found = connect().get("/api/tools", query=joined(text), limit=limit)["items"]
    show_list(found, _COLUMNS, "No tool matches. `willdo tools` lists them all.")


for addition in discovery.additions("tools"):
    command.add_command(addition)
