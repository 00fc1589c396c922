"""Telling the person what has reached their inbox."""

import sys

from willdo.cli.api import Api
from willdo.cli.output import Json, moment, note, wants_json

_AT_ONCE = 10


def show_unread(api: Api) -> None:
    """The newest few, on standard error. Only what has been shown is marked as read."""
    if wants_json() or not sys.stderr.isatty():
        return  # A script's standard error may be read by nobody.
    unread = api.items("/api/inbox", _AT_ONCE + 1, unread=True)
    for notice in reversed(unread[:_AT_ONCE]):
        note(f"● {moment(notice['created_at'])}  ", fg="cyan", nl=False)
        note(indented(notice))
    if len(unread) > _AT_ONCE:
        note("There are more: `willdo inbox --unread`.", dim=True)
    mark_read(api, unread[:_AT_ONCE])


def mark_read(api: Api, notices: list[Json]) -> None:
    if ids := [notice["id"] for notice in notices if not notice["read"]]:
        api.post("/api/inbox/read", {"ids": ids})


def indented(notice: Json) -> str:
    return "\n  ".join(notice["text"].strip().split("\n"))
