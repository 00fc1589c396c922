"""The MCP servers that offer tools, and which of those may run."""

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click

from willdo.cli.api import Api
from willdo.cli.connection import connect
from willdo.cli.exits import Exit
from willdo.cli.output import Json, json_option, note, say, show, table

_SERVERS = "/api/settings/servers"
_CONNECTING_SECONDS = 60


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("target", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="For a command. May be repeated.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="For a URL. May be repeated.")
@json_option
def add(name: str, target: Sequence[str], env: Sequence[str], header: Sequence[str]) -> None:
    """Add an MCP server, by its command or its URL.

    \b
    willdo tools add git -- uvx mcp-server-git
    willdo tools add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_KEY}'
    """
    entry, api = _entry(target, env, header), connect()
    api.post(_SERVERS, {"name": name, "entry": entry})
    note(f"Added {name}. Connecting...")
    server = _once_settled(api, name)
    show(server, f"{name}: {server['state'].replace('_', ' ')}. {_about(server)}".strip())
    if server["state"] == "down":
        note(f"It stays in mcp.json, and willdo keeps trying. `willdo tools remove {name}` takes it out.")
        sys.exit(Exit.FAILED)


@click.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Stop an MCP server, and take it out of mcp.json."""
    connect().request("DELETE", f"{_SERVERS}/{name}")
    show({"removed": name}, f"Removed {name}.")


@click.command()
@json_option
def servers() -> None:
    """List the MCP servers and how each is doing."""
    listed = connect().get(_SERVERS)
    show(listed, lambda: _say_servers(listed))


def _policy_command(name: str, policy: str | None, meaning: str) -> click.Command:
    @click.command(name, help=f"{meaning} A pattern is a tool's name, or has * or ? in it, as in 'git.*'.")
    @click.argument("patterns", nargs=-1, required=True)
    @json_option
    def command(patterns: Sequence[str]) -> None:
        api = connect()
        for pattern in patterns:
            tools = api.request("PUT", "/api/settings/policy", {"pattern": pattern, "policy": policy})[
                "tools"
            ]
        lists = {one: tools[one] for one in ("allow", "ask", "deny")}
        show(lists, "\n".join(f"{one}: {', '.join(listed) or '-'}" for one, listed in lists.items()))

    return command


def _entry(target: Sequence[str], env: Sequence[str], headers: Sequence[str]) -> Json:
    if target[0].lower().startswith(("http://", "https://")):
        if env or target[1:]:
            raise click.UsageError("A URL takes --header, and no arguments or --env.")
        return {"url": target[0]} | _pairs("headers", headers, ":")
    if headers:
        raise click.UsageError("--header is for a URL. Give a command its secrets with --env.")
    program, *args = _words(target)
    # The server has another working folder, so a path from here would mean nothing to it.
    is_from_here = any(_is_relative_path(word) for word in (program, *args))
    place = {"cwd": str(Path.cwd())} if is_from_here else {}
    return {"command": program, "args": args} | _pairs("env", env, "=") | place


def _words(target: Sequence[str]) -> Sequence[str]:
    """A whole command in quotes is split as a shell would."""
    if target[1:] or Path(target[0]).exists():
        return target
    try:
        return shlex.split(target[0]) or target
    except ValueError as error:
        raise click.UsageError(f"The command cannot be read: {error}.") from None


def _is_relative_path(word: str) -> bool:
    return 0 < len(word) < 256 and not Path(word).is_absolute() and Path(word).exists()


def _pairs(key: str, written: Sequence[str], separator: str) -> Json:
    if not all(separator in one[1:] for one in written):
        raise click.UsageError(f"Write each of {key} as NAME{separator}VALUE.")
    pairs = (one.split(separator, 1) for one in written)
    return {key: {name.strip(): value.strip() for name, value in pairs}} if written else {}


def _once_settled(api: Api, name: str) -> Json:
    deadline = time.monotonic() + _CONNECTING_SECONDS
    while True:
        listed = (one for one in api.get(_SERVERS)["items"] if one["name"] == name)
        server = next(listed, {"name": name, "state": "removed", "error": "It was removed meanwhile."})
        if server["error"] or server["state"] != "connecting" or time.monotonic() > deadline:
            return server | ({"state": "down"} if server["error"] and server["state"] == "connecting" else {})
        time.sleep(0.2)


def _say_servers(listed: Json) -> None:
    if listed["problem"]:
        note(listed["problem"], fg="red")
    if not listed["items"]:
        say("There are no MCP servers. Add one with `willdo tools add NAME -- COMMAND`.")
        return
    rows = [[one["name"], one["state"].replace("_", " "), len(one["tools"])] for one in listed["items"]]
    table(["name", "state", "tools"], rows)
    # Below the table, which would cut a link or a cause short.
    for server in listed["items"]:
        if server["error"] or server["set_aside"]:
            say(f"\n{server['name']}: {_about(server)}")


def _about(server: Json) -> str:
    if server.get("sign_in_url"):
        return f"Sign in at {server['sign_in_url']}"
    if server["error"] or server["state"] != "connected":
        return str(server["error"] or "")
    unusable = [f"\n{name} is set aside. {reason}" for name, reason in server["set_aside"].items()]
    return f"It has {len(server['tools'])} tools.{''.join(unusable)}"


commands = [
    add,
    remove,
    servers,
    _policy_command("allow", "allow", "Let tools run without asking."),
    _policy_command("ask", "ask", "Have tools wait for approval."),
    _policy_command("deny", "deny", "Never let tools run."),
    _policy_command("reset", None, "Take patterns out of allow, ask and deny."),
]
