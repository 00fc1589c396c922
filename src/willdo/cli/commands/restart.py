"""Start the server anew, with this version and these settings."""

import click

from willdo.cli import background
from willdo.cli.connection import own_home
from willdo.cli.output import json_option, print_json, wants_json


@click.command()
@json_option
def command() -> None:
    from willdo.core.config import Config

    # A server that works is not stopped for settings that cannot start.
    home = Config(own_home()).home
    flags = (background.find(home) or {}).get("flags", [])
    background.stop(home)
    server = background.start(home, flags)
    if wants_json():
        print_json({name: server[name] for name in ("url", "pid", "version")})
