"""Ids as people type them: whole, or just the start."""

from collections.abc import Sequence

from willdo.cli.api import Api
from willdo.cli.output import Json
from willdo.core.errors import InvalidInput, NotFound

_WHOLE_RUN_ID = 12
_RUNS_SEARCHED = 500


def pick(typed: str, items: Sequence[Json], noun: str) -> Json:
    """The one item whose id starts with what was typed."""
    start = typed.strip().lower()
    found = [item for item in items if item["id"] == typed]
    found = found or [item for item in items if start and item["id"].startswith(start)]
    if not found:
        raise NotFound(f"There is no {noun} {typed}. `willdo {noun.split()[-1]}s` lists them.")
    if len(found) > 1:
        raise InvalidInput(f"More than one {noun} starts with {typed}. Type more of its id.")
    return found[0]


def run_id(api: Api, typed: str, noun: str = "run") -> str:
    """Also `last`, for the newest."""
    if len(typed) >= _WHOLE_RUN_ID:
        return typed
    background = True if noun == "job" else None
    runs = api.items("/api/runs", 1 if typed == "last" else _RUNS_SEARCHED, background=background, brief=True)
    return str((runs[0] if runs and typed == "last" else pick(typed, runs, noun))["id"])
