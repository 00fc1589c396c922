"""Ids as people type them: whole, or just the start."""

from collections.abc import Sequence

from willdo.cli.api import Api
from willdo.cli.output import Json
from willdo.core.errors import InvalidInput, NotFound

_WHOLE_ID = 12
_SEARCHED = 1_000
_LISTED_BY = {"memory": "memory", "open question": "questions"}


def whole_id(api: Api, path: str, typed: str, noun: str, **query: object) -> str:
    """Of an item in the list at `path`."""
    if len(typed) >= _WHOLE_ID:
        return typed
    return str(pick(typed, api.items(path, _SEARCHED, **query), noun)["id"])


def whole_id_or_last(api: Api, path: str, typed: str, noun: str, **query: object) -> str:
    """The same, where `last` stands for the newest."""
    if typed == "last" and (newest := api.items(path, 1, **query)):
        return str(newest[0]["id"])
    return whole_id(api, path, typed, noun, **query)


def run_id(api: Api, typed: str, noun: str = "run") -> str:
    """The last job is the last that someone started, and never a schedule's firing."""
    kind = "job" if (noun, typed) == ("job", "last") else None
    return whole_id_or_last(
        api, "/api/runs", typed, noun, background=noun == "job" or None, kind=kind, brief=True
    )


def pick(typed: str, items: Sequence[Json], noun: str) -> Json:
    """The one item whose id starts with what was typed."""
    start = typed.strip().lower()
    found = [item for item in items if item["id"] == typed]
    found = found or [item for item in items if start and item["id"].startswith(start)]
    if not found:
        raise NotFound(f"There is no {noun} {typed}. `willdo {_LISTED_BY.get(noun, f'{noun}s')}` lists them.")
    if len(found) > 1:
        raise InvalidInput(f"More than one {noun} starts with {typed}. Type more of its id.")
    return found[0]
