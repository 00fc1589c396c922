"""List and search tools, and manage the MCP servers that offer them."""

from contextlib import suppress

import click

from willdo.cli.api import Api
from willdo.cli.commands import tools_servers
from willdo.cli.connection import connect
from willdo.cli.exits import Refused
from willdo.cli.nouns import joined, limit_option, noun
from willdo.cli.output import json_option, note, one_line, show_list

_COLUMNS = {
    "name": lambda tool: tool["name"],
    "policy": lambda tool: tool["policy"],
    "description": lambda tool: one_line(tool["description"], 200),
}


@click.command()
@json_option
def listing() -> None:
    """List every tool, and whether it asks before it runs."""
    api = connect()
    show_list(api.get("/api/tools", limit=10_000)["items"], _COLUMNS, "There are no tools.")
    _explain_missing(api)


command = noun(listing)


@command.command()
@click.argument("text", nargs=-1, required=True)
@limit_option
@json_option
def search(text: tuple[str, ...], limit: int) -> None:
    """List the tools that best match some words."""
    found = connect().get("/api/tools", query=joined(text), limit=limit)["items"]
    show_list(found, _COLUMNS, "No tool matches. `willdo tools` lists them all.")


def _explain_missing(api: Api) -> None:
    """Only an admin may see the servers."""
    with suppress(Refused):
        servers = api.get("/api/settings/servers")
        if servers["problem"]:
            note(servers["problem"], fg="yellow")
        for server in servers["items"]:
            if server["sign_in_url"]:
                note(f"{server['name']} needs you to sign in: {server['sign_in_url']}", fg="yellow")
            elif server["error"] or server["state"] == "connecting":
                note(f"{server['name']}: {server['error'] or 'It is still connecting.'}", fg="yellow")


for addition in tools_servers.commands:
    command.add_command(addition)
