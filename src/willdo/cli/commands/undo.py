"""Put back what a run changed in files, notes, memories, schedules and skills."""

import click

from willdo.cli.connection import connect
from willdo.cli.ids import run_id
from willdo.cli.output import json_option, show
from willdo.core.errors import NotFound

_SEARCHED = 1_000


@click.command()
@click.argument("run", metavar="RUN")
@json_option
def command(run: str) -> None:
    """Put back what a run changed in files, notes, memories, schedules and skills.

    RUN is a run's id, or `last` for the newest one that no schedule started. If one of the things has
    changed since, nothing is put back. Calls to other servers cannot be undone, and are listed.
    """
    api = connect()
    if run == "last":
        newest = api.items("/api/runs", _SEARCHED, brief=True)
        if not (run := next((one["id"] for one in newest if not one["schedule_id"]), "")):
            raise NotFound("There is no run of your own to undo. `willdo runs` lists the others.")
    undone = api.post(f"/api/runs/{run_id(api, run)}/undo")
    show(undone, undone["message"].replace("`", "").replace("\n\n", "\n"))
