"""List and read the reports that schedules wrote."""

import click

from willdo.cli.api import Api
from willdo.cli.connection import connect
from willdo.cli.ids import whole_id_or_last
from willdo.cli.nouns import limit_option, noun
from willdo.cli.output import Json, json_option, moment, show, show_list


@click.command()
@limit_option
@json_option
def listing(limit: int) -> None:
    """List reports, newest first. Their files are under `reports` in the home."""
    columns = {
        "id": lambda one: one["id"],
        "written": lambda one: moment(one["created_at"]),
        "file": lambda one: one["file"] if one["filed"] else "(not written yet)",
        "title": lambda one: one["title"],
    }
    show_list(connect().items("/api/reports", limit), columns, "No schedule has written a report yet.")


command = noun(listing)


@command.command("show")
@click.argument("typed", metavar="ID")
@json_option
def show_one(typed: str) -> None:
    """Print a report's Markdown. `last` is the newest."""
    report = _report(connect(), typed)
    show(report, report["text"].rstrip())


@command.command()
@click.argument("typed", metavar="ID")
@json_option
def delete(typed: str) -> None:
    """Delete a report and its file."""
    report = _report(api := connect(), typed)
    api.request("DELETE", f"/api/reports/{report['id']}")
    show({"id": report["id"], "deleted": True}, f"Deleted: {report['title']}")


def _report(api: Api, typed: str) -> Json:
    return api.get("/api/reports/" + whole_id_or_last(api, "/api/reports", typed, "report"))
