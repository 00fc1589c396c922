"""Put a backup into this home, on SQLite or Postgres."""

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
    earlier = restore(Config(Home()), file, replace)
    kept = f" What was here before is in {earlier}." if earlier else ""
    show({"restored": str(file), "earlier": earlier and str(earlier)}, f"Restored {file}.{kept}")
