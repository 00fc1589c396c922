"""Everything that commands print. Text from a model or a tool stays text: it cannot steer the terminal."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import click

Json = Any

# Control characters but tab and newline, the marks that reorder text, and halves of characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_JSON = "willdo.json"
_ZONE = "willdo.zone"


def say(text: object = "", **style: Any) -> None:
    """A result, on standard output. With `--json` that holds JSON alone, and this goes to standard error."""
    click.secho(plain(text), err=wants_json(), **style)


def note(text: object = "", **style: Any) -> None:
    """Progress, a hint or a warning, on standard error."""
    click.secho(plain(text), err=True, **style)


def show(value: Json, text: str | Callable[[], None]) -> None:
    """A command's result: the value with `--json`, and otherwise the text, or a function that says it."""
    if wants_json():
        print_json(value)
    elif callable(text):
        text()
    else:
        say(text)


def show_list(items: Sequence[Json], columns: Mapping[str, Callable[[Json], object]], empty: str) -> None:
    """A table with a line for each item, or `{"items": [...]}` with `--json`. Put the longest column last."""
    if wants_json():
        print_json({"items": items})
    elif items:
        table(list(columns), [[cell(item) for cell in columns.values()] for item in items])
    else:
        say(empty)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[heading.upper() for heading in headings], *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = max(shutil.get_terminal_size().columns - sum(width + 2 for width in widths[:-1]), 30)
    for number, (*first, last) in enumerate(cells):
        padded = [cell.ljust(width) for cell, width in zip(first, widths, strict=False)]
        line = "  ".join([*padded, one_line(last, room) if sys.stdout.isatty() else last])
        say(line.rstrip(), bold=number == 0)


def print_json(value: Json) -> None:
    text = json.dumps(value, indent=2 if sys.stdout.isatty() else None, ensure_ascii=False)
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
    click.get_current_context().meta["willdo.printed"] = True


def plain(text: object) -> str:
    """An unsafe character is shown as its code, so that nothing is hidden from someone who approves it."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object, most: int | None = None) -> str:
    line = plain(" ".join(("" if text is None else str(text)).split()))
    return line if most is None or len(line) <= most else f"{line[: most - 1]}…"


def moment(iso: str | None) -> str:
    """A time from the API in the person's zone, or in this machine's while no server has said theirs."""
    from willdo.core.zones import find_zone

    if not iso:
        return ""
    own_zone = click.get_current_context().meta.get(_ZONE)
    return f"{datetime.fromisoformat(iso).astimezone(own_zone and find_zone(own_zone())):%Y-%m-%d %H:%M}"


def tell_times_in(zone: Callable[[], str]) -> None:
    """It is asked once, and only if a time is shown."""
    click.get_current_context().meta[_ZONE] = cache(zone)


def has_terminal() -> bool:
    """Whether there is someone to ask."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def wants_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(_JSON))


def _choose_json(context: click.Context, _: click.Parameter, given: bool) -> None:
    if given:
        context.meta[_JSON] = True


json_option = click.option(
    "--json", is_flag=True, is_eager=True, expose_value=False, callback=_choose_json, help="Print JSON alone."
)
