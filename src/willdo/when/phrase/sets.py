"""Grammar of sets of weekdays, months and weeks: "mon-fri", "Tuesdays and Thursdays", "June to August"."""

from collections.abc import Mapping

from willdo.when.parts import WEEKEND, WORKING_DAYS
from willdo.when.phrase.amounts import number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Said
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, WEEKDAY_NUMBERS


@attempt
def weekday_set(c: Cursor) -> tuple[int, ...] | None:
    runs = c.series(_weekday_run)
    while runs and c.peek().word in WEEKDAY_NUMBERS and c.peek(-1).word in WEEKDAY_NUMBERS:
        runs += c.series(_weekday_run)
    return tuple(sorted({day for run in runs for day in run})) or None


@attempt
def _weekday_run(c: Cursor) -> tuple[int, ...] | None:
    if c.peek(-1).word in ("and", ","):
        c.take("on? every?")
    if c.take("weekday|weeknight", "working|week day", "m - f", "day of the working week"):
        return WORKING_DAYS
    if c.take("m /|-? w /|-? f"):
        return (0, 2, 4)
    if c.take("t|tu /|- th"):
        return (1, 3)
    if c.take("the? weekend day?"):
        return WEEKEND
    return _run(c, WEEKDAY_NUMBERS)


@attempt
def weekday_choice(c: Cursor) -> tuple[int, ...] | None:
    """One weekday, or several joined by "or"."""
    start = c.at
    days = c.series(lambda c: c.pick(WEEKDAY_NUMBERS), "or|/")
    if len(days) > 1 and c.peek(-2).word == ",":
        c.at, days = start + 1, days[:1]
    return tuple(sorted(days)) or None


@attempt
def month_set(c: Cursor) -> tuple[int, ...] | None:
    c.take("the month of")
    runs = c.series(lambda c: _run(c, MONTH_NUMBERS))
    is_date = (
        c.peek().kind in (Kind.NUMBER, Kind.ORDINAL) and c.peek().value < 32 and not c.peek(1).is_time_like
    )
    return None if is_date else tuple(sorted({month for run in runs for month in run})) or None


def _run(c: Cursor, names: Mapping[str, int]) -> tuple[int, ...] | None:
    """One name, or a range that may wrap round: Friday to Monday, November to February."""
    first = c.pick(names)
    if first is None:
        return None
    last = first
    if c.sees("to|-|through") and c.peek(1).word in names:
        last = names[c.peek(1).word]
        c.at += 2
    lowest, size = min(names.values()), len(names)
    return tuple((first - lowest + step) % size + lowest for step in range((last - first) % size + 1))


@attempt
def week_numbers(c: Cursor) -> Said | None:
    c.take("in|on|of|during|every? the|every?")
    parity = c.pick({"odd": 1, "even": 2})
    if parity:
        c.take("numbered? iso|calendar?")
        if c.take("week number|numbers?"):
            return Said(weeks=tuple(range(parity, 54, 2)), repeats=True)
        if c.take("month"):
            return Said(months=tuple(range(parity, 13, 2)), repeats=True)
        if c.take("day|dates of the month", "day|dates"):
            return Said(days=tuple(range(parity, 32, 2)), repeats=True)
        return None
    every = c.peek(-1).word == "every"
    weeks = c.series(number) if not every and c.take("iso|calendar? week number|no?") else []
    if not weeks or (c.peek().is_time_like and not c.sees("every")):
        return None
    return Said(weeks=tuple(weeks), repeats=c.take("of the|every year"))
