"""Print a link that signs a browser in, once."""

import click

from willdo.cli.connection import connect
from willdo.cli.output import json_option, show


@click.command()
@json_option
def command() -> None:
    link = connect().post("/api/sign-in-links")
    show(link, link["url"])
