"""The `willdo` command: a thin client of the HTTP API, with one file in `commands/` for each command.

It starts anew at every use, so whatever is slow to import is imported where it is needed.
"""

import sys
from io import TextIOWrapper


def main() -> None:
    from willdo.cli.root import willdo

    # Whatever the locale says, since a model may write any character.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    willdo(prog_name="willdo")
