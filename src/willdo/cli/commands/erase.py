"""Erase a thread, a run, a notice or anything else that still holds your words."""

import shlex
from urllib.parse import quote

import click

from willdo.cli.connection import connect
from willdo.cli.output import Json, json_option, show

_COLLECTIONS = {
    "thread": "threads",
    "note": "notes",
    "schedule": "schedules",
    "run": "runs",
    "notice": "inbox",
    "report": "reports",
}


@click.command()
@click.argument("kind", type=click.Choice(list(_COLLECTIONS)))
@click.argument("whole_id", metavar="ID")
@json_option
def command(kind: str, whole_id: str) -> None:
    """Erase one thing for good, by its whole id. A thread takes its ended jobs and their notices with it."""
    api = connect()
    traces = api.get("/api/traces", thread=whole_id)["items"] if kind == "thread" else []
    api.request("DELETE", f"/api/{_COLLECTIONS[kind]}/{quote(whole_id, safe='')}")
    show({"erased": whole_id, "traces": traces}, f"Erased that {kind}.{traces_in_words(traces)}")


def traces_in_words(traces: list[Json]) -> str:
    lines = [f"  willdo erase {one['kind']} {shlex.quote(one['id'])}    # {one['title']}" for one in traces]
    return "\n".join(["\n\nThese may still hold its words. To erase them too:", *lines]) if lines else ""
