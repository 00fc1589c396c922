"""Run a written plan. It needs no model unless a step does."""

import click

from willdo.cli import plan_file
from willdo.cli.connection import connect
from willdo.cli.exits import Refused
from willdo.cli.planning import plan_options, see_through


@click.command()
@click.argument("file")
@plan_options
def command(file: str, show_plan: bool, show_trajectory: bool, dry_run: bool, rehearse: bool) -> None:
    """Run a written plan. It needs no model unless a step does.

    FILE holds call lines, JSON, YAML or numbered tasks, and `-` is standard input.
    """
    plan = plan_file.text(file)
    title = "Standard input" if file == "-" else click.format_filename(file)[-500:]
    api = connect()
    try:
        run = api.post("/api/runs", {"plan": plan, "title": title, "dry_run": dry_run, "rehearse": rehearse})
    except Refused as refusal:
        if refusal.status != 422 or str(refusal).startswith(title):
            raise
        faults = "\n".join(f"{title}: {fault}" for fault in str(refusal).split("\n"))
        raise Refused(refusal.status, refusal.body | {"error": faults}) from None
    see_through(api, run, show_plan, show_trajectory, dry_run)
