"""Check the model, window, MCP servers, zone, database and channels, and say how to mend each."""

import logging
import sys
from dataclasses import asdict

import click

from willdo.cli.checks import Check, Health
from willdo.cli.exits import Exit
from willdo.cli.output import json_option, print_json, say, wants_json
from willdo.core.home import Home

_COLOURS = {Health.WARNING: "yellow", Health.FAILED: "red"}


@click.command()
@json_option
def command() -> None:
    from willdo.cli.examining import examine

    # The checks say all that the parts would log.
    logging.disable()
    found = []
    for check in examine(Home()):
        found.append(check)
        if not wants_json():
            _say(check)
    is_well = all(check.status is not Health.FAILED for check in found)
    if wants_json():
        print_json({"ok": is_well, "checks": [asdict(check) for check in found]})
    sys.exit(Exit.DONE if is_well else Exit.FAILED)


def _say(check: Check) -> None:
    say(f"{check.status:8} {check.name}: {check.detail}", fg=_COLOURS.get(check.status))
    if check.mend:
        say(f"{'':8} {check.mend}")
