"""Have the model plan a request, run the plan, and answer."""

from pathlib import Path

import click

from willdo.cli.connection import connect
from willdo.cli.piped import request_from
from willdo.cli.planning import plan_options, see_through


@click.command()
@click.argument("text", nargs=-1, required=True)
@plan_options
def command(
    text: tuple[str, ...], show_plan: bool, show_trajectory: bool, dry_run: bool, rehearse: bool
) -> None:
    request = request_from(text)
    api = connect()
    run = api.post(
        "/api/runs",
        {
            "request": request.text,
            "holds_outside_content": bool(request.typed),
            "dry_run": dry_run,
            "rehearse": rehearse,
            "folder": str(Path.cwd()),
        },
    )
    see_through(api, run, show_plan, show_trajectory, dry_run)
