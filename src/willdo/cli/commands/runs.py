"""List, show, cancel and export turns, plans and jobs."""

import click

from willdo.cli.connection import connect
from willdo.cli.ids import run_id
from willdo.cli.nouns import limit_option, noun
from willdo.cli.outcomes import cancel_run, follow_option, show_run
from willdo.cli.output import json_option, moment, one_line, show, show_list, wants_json
from willdo.core.errors import NotFound

_STATUSES = ("queued", "running", "waiting", "done", "failed", "cancelled")


@click.command()
@click.option("--status", type=click.Choice(_STATUSES, case_sensitive=False), help="Only these.")
@limit_option
@json_option
def listing(status: str | None, limit: int) -> None:
    """List runs, newest first."""
    columns = {
        "id": lambda run: run["id"],
        "started": lambda run: moment(run["created_at"]),
        "kind": lambda run: run["kind"],
        "status": lambda run: run["status"],
        "request": lambda run: one_line(run["request"], 200),
    }
    show_list(
        connect().items("/api/runs", limit, status=status, brief=not wants_json()),
        columns,
        "There are no runs.",
    )


command = noun(listing)


@command.command("show")
@click.argument("run", metavar="ID")
@follow_option
@json_option
def show_one(run: str, follow: bool) -> None:
    """Show a run with its plan, calls and answer."""
    api = connect()
    show_run(api, run_id(api, run), follow)


@command.command()
@click.argument("run", metavar="ID")
@json_option
def cancel(run: str) -> None:
    """Stop a run for good."""
    api = connect()
    cancel_run(api, run_id(api, run))


@command.command()
@click.argument("run", metavar="ID")
@json_option
def export(run: str) -> None:
    """Print a run's plan as a file for `willdo run`."""
    api = connect()
    found = api.get(f"/api/runs/{run_id(api, run)}")
    if not found["plan"]:
        raise NotFound(f"Run {found['id']} has no plan. `willdo plan TEXT` writes one.")
    show(found["plan"], found["plan_lines"])
