"""The `willdo` command: a thin client of the HTTP API.

Every command is a new process, so modules that are slow to import are imported only where they are needed.
"""

import sys
from io import TextIOWrapper


def main() -> None:
    from willdo.cli.root import willdo

    # Whatever the locale says, since a model may write any character.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    willdo(prog_name="willdo")
