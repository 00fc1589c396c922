"""The `willdo` command: a thin client of the HTTP API, with one file in `commands/` for each command.

It starts anew at every use, so whatever is slow to import is imported where it is needed.
"""


def main() -> None:
    from willdo.cli.root import willdo

    willdo(prog_name="willdo")
