"""Shows a local model's download, which goes on in the server, until its test call has been made."""

import sys
import time
from collections.abc import Iterator
from itertools import chain, groupby

import click

from willdo.cli.api import Api
from willdo.cli.output import Json, note
from willdo.core.errors import Conflict, Unavailable

_REFRESH_SECONDS = 0.25


def follow_install(api: Api, path: str) -> Json:
    """The test call's outcome. Ctrl-C cancels the download."""
    try:
        for stage, states in groupby(_states(api, path), lambda state: state["stage"]):
            if stage == "testing":
                note("Loading the model, and making a test call...")
            else:
                _show_progress(stage.capitalize(), (state for state in states if state["total_bytes"]))
    except KeyboardInterrupt:
        api.request("DELETE", f"{path}/install")
        note("Stopped. `willdo setup` goes on from what has arrived.")
        raise
    match api.get(path)["install"]:
        case {"stage": "done", "trial": trial}:
            return trial
        case {"stage": "failed", "error": error}:
            raise Unavailable(error)
    raise Conflict("The download was stopped. `willdo setup` goes on from what has arrived.")


def gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e7 else "under 0.01 GB"


def _states(api: Api, path: str) -> Iterator[Json]:
    while (state := api.get(path)["install"]) and state["stage"] in ("downloading", "converting", "testing"):
        yield state
        time.sleep(_REFRESH_SECONDS)


def _show_progress(label: str, states: Iterator[Json]) -> None:
    """A bar on a terminal, and elsewhere a line for each tenth."""
    if not (first := next(states, None)):
        return
    total, states = first["total_bytes"], chain([first], states)
    label = f"{label} {gigabytes(total)}"
    if not sys.stderr.isatty():
        for tenths, _ in groupby(states, lambda state: state["done_bytes"] * 10 // total):
            note(f"{label}: {tenths * 10}%")
        return
    with click.progressbar(length=total, label=label, file=sys.stderr) as bar:
        for state in states:
            bar.update(state["done_bytes"] - bar.pos)
