"""Put a backup into this home, on SQLite or Postgres."""

from dataclasses import asdict
from pathlib import Path

import click

from willdo.cli.output import json_option, show
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.operations.restore import restore


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Replace a database that is in use, after backing it up.")
@json_option
def command(file: Path, replace: bool) -> None:
    """Put the backup FILE into this home. With WILLDO_DATABASE_URL set, its data goes to Postgres."""
    restored = restore(Config(Home(), salvage=True), file, replace)
    earlier, found = restored.earlier, restored.comparison
    lines = [f"Restored {file}." + (f" What was here before is in {earlier}." if earlier else "")]
    for heading, things in {
        "Brought back:": found.brought_back,
        "Withdrawn since the backup, and still so:": found.still_withdrawn,
        "These may have run since the backup, so they ask before they change anything:": found.will_ask,
        "Not in the backup, so their workspaces are set aside:": found.people_gone,
    }.items():
        lines += ["", heading, *(f"- {thing}" for thing in things)] if things else []
    show({"restored": str(file), "earlier": earlier and str(earlier), **asdict(found)}, "\n".join(lines))
