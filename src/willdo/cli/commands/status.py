"""Say whether the server is running, and what waits for you."""

import sys

import click

from willdo.cli import background
from willdo.cli.connection import greet, running
from willdo.cli.exits import Exit
from willdo.cli.notices import show_unread
from willdo.cli.output import json_option, show
from willdo.core.home import Home


@click.command()
@json_option
def command() -> None:
    """Say whether the server is running, and what waits for you. Exits with 1 if it is not."""
    home = Home()
    if not (api := running()):
        show({"running": False, "home": str(home.folder)}, "willdo is not running. `willdo` starts it.")
        sys.exit(Exit.FAILED)
    status, server = greet(api), background.find(home)
    local = {"pid": server["pid"], "home": str(home.folder)} if server and server["url"] == api.url else {}
    lines = [f"willdo {status['version']} is running at {api.url}."]
    if local:
        lines.append(f"It is process {local['pid']}, and its home is {local['home']}.")
    if not status["has_model"]:
        lines.append("No model is set: `willdo setup` chooses one.")
    if status["open_questions"]:
        lines.append(f"Questions that wait for you: {status['open_questions']}. See `willdo questions`.")
    show_unread(api)
    show({"running": True, "url": api.url, **local, **status}, "\n".join(lines))
