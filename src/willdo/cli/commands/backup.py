"""Save the home and its database as one file, even while the server runs."""

from datetime import datetime
from pathlib import Path

import click

from willdo.cli.output import json_option, show
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.operations.backup import back_up


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@json_option
def command(file: Path | None) -> None:
    """Save the home and its database as FILE, or under the home's `backups`. It holds your keys."""
    config = Config(Home(), salvage=True)
    if file is None or file.is_dir():
        file = (file or config.home.backups) / f"willdo-{datetime.now().astimezone():%Y%m%d-%H%M%S}.zip"
    left_out = list(map(str, back_up(config, file.absolute())))
    lines = [f"Saved {file}. It holds your keys, so keep it private."]
    lines += [
        f"Left out {link}: the link is broken, or leads out of its folder or round it." for link in left_out
    ]
    show({"file": str(file.absolute()), "left_out": left_out}, "\n".join(lines))
