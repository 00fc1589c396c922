"""Show the server's log."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from willdo.cli.connection import own_home
from willdo.cli.output import Json, json_option, moment, note, say, show


@click.command()
@click.option(
    "-n",
    "--lines",
    metavar="N",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    help="Entries to show.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on showing new entries.")
@json_option
def command(lines: int, follow: bool) -> None:
    log = own_home().log
    earlier, latest = _read(log.with_name(f"{log.name}.1")), _read(log)
    entries = [_entry(line) for line in deque((earlier + latest).splitlines(), lines)]
    if not follow:
        show({"items": entries}, lambda: _say_all(entries))
        return
    with suppress(KeyboardInterrupt):
        for entry in entries:
            show(entry, _text(entry))
        for entry in map(_entry, _new_lines(log, len(latest))):
            show(entry, _text(entry))


def _say_all(entries: list[Json]) -> None:
    if entries:
        say("\n".join(map(_text, entries)))
    else:
        note("The log is empty.")


def _new_lines(log: Path, place: int) -> Iterator[bytes]:
    while True:
        time.sleep(0.2)
        with suppress(FileNotFoundError):
            place = place if log.stat().st_size >= place else 0
        new = _read(log, place)
        place += len(new)
        yield from new.splitlines()


def _read(path: Path, place: int = 0) -> bytes:
    """Whole lines only, since the last may still be being written."""
    try:
        with path.open("rb") as file:
            file.seek(place)
            content = file.read()
    except FileNotFoundError:
        return b""
    return content[: content.rfind(b"\n") + 1]


def _entry(line: bytes) -> Json:
    """What the server printed rather than logged has only a message."""
    with suppress(ValueError):
        if isinstance(entry := json.loads(line), dict) and entry.keys() >= {"time", "level", "message"}:
            return entry
    return {"message": line.decode(errors="replace")}


def _text(entry: Json) -> str:
    run = entry.get("run_id") and f"[{entry['run_id']}]"
    head = " ".join(filter(None, [moment(entry.get("time")), entry.get("level"), run, entry["message"]]))
    return "\n".join(filter(None, [head, entry.get("traceback")]))
