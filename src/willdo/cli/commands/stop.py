"""Stop the server. Its runs go on at the next start."""

import click

from willdo.cli import background
from willdo.cli.connection import own_home
from willdo.cli.output import json_option, show


@click.command()
@json_option
def command() -> None:
    stopped = background.stop(own_home())
    text = "Stopped. No schedule fires until willdo starts again." if stopped else "willdo is not running."
    show({"stopped": stopped}, text)
