"""See and change the notes that willdo keeps in mind about you."""

import click

from willdo.cli.api import Api
from willdo.cli.connection import connect
from willdo.cli.nouns import joined, noun
from willdo.cli.output import json_option, one_line, show
from willdo.core.errors import NotFound


@click.command()
@json_option
def listing() -> None:
    """List the notes."""
    _show(connect().get("/api/me")["notes"])


command = noun(listing)


@command.command()
@click.argument("text", nargs=-1, required=True)
@json_option
def add(text: tuple[str, ...]) -> None:
    """Add a note."""
    api = connect()
    _save(api, [*api.get("/api/me")["notes"], joined(text)])


@command.command()
@click.argument("numbers", metavar="NUMBER...", type=click.IntRange(1), nargs=-1, required=True)
@json_option
def remove(numbers: tuple[int, ...]) -> None:
    """Remove notes by their numbers in the list."""
    api = connect()
    notes = api.get("/api/me")["notes"]
    if max(numbers) > len(notes):
        raise NotFound(f"There is no note {max(numbers)}. `willdo notes` lists them.")
    _save(api, [note for number, note in enumerate(notes, 1) if number not in numbers])


def _save(api: Api, notes: list[str]) -> None:
    _show(api.request("PATCH", "/api/me", {"notes": notes})["notes"])


def _show(notes: list[str]) -> None:
    lines = [f"{number}. {one_line(note)}" for number, note in enumerate(notes, 1)]
    show({"items": notes}, "\n".join(lines) or 'There are no notes. `willdo notes add "TEXT"` adds one.')
