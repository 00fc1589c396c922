"""`willdo` with no command: from nothing to a signed-in page."""

import os
import sys
import webbrowser

import click

from willdo.cli import discovery
from willdo.cli.connection import connect
from willdo.cli.output import has_terminal, note, show
from willdo.core.errors import WilldoError


def welcome(context: click.Context) -> None:
    api = connect()
    if not api.get("/api/status")["has_model"]:
        _offer_setup(context)
        api = connect() if has_terminal() else api
    link = api.post("/api/sign-in-links")
    show(link, f"willdo is at {link['url']}")
    # With no desktop, a browser would be one that takes over the terminal.
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        webbrowser.open(link["url"])


def _offer_setup(context: click.Context) -> None:
    if not (has_terminal() and click.confirm("No model is set. Choose one now?", default=True, err=True)):
        note("Chat needs a model: `willdo setup` chooses one. Reminders and written plans work without.")
        return
    setup = discovery.load("setup")
    try:
        with setup.make_context("setup", [], parent=context) as inner:
            setup.invoke(inner)
    except WilldoError as error:
        # The page can set a model too, so it is still opened.
        note(error, fg="yellow")
