"""Grammar of days counted within a period: "the 1st and 15th of every month", "the last working day"."""

from dataclasses import replace

from willdo.when.parts import ALL_WEEK, WEEKEND, WORKING_DAYS, NthWeekday, Unit
from willdo.when.phrase.amounts import number, ordinal
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import PERIODS, stretch
from willdo.when.phrase.said import Days, Length, Said
from willdo.when.phrase.sets import month_set, weekday_choice
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, WEEKDAY_NUMBERS
from willdo.when.phrase.written import year

Group = tuple[list[int], tuple[int, ...] | None]
"""Positions, and the weekdays that they count. None where no noun was said, as in "the 15th"."""


@attempt
def counted_days(c: Cursor) -> Said | None:
    every = c.take("on? every")
    if not every:
        c.take("on|at")
    introduced = every or c.sees("the|day") or bool({c.peek(-1).word, c.peek(-2).word} & {"month", "monthly"})
    groups = _edge_of_period(c) or c.series(_group)
    if not groups:
        return None
    among = tuple(_positions(c) or ()) if c.take("among") else ()
    if among:
        c.take("day")
    period = enclosing_period(c)
    every |= period is None and c.peek(-1).plural and c.peek(-1).word in WEEKDAY_NUMBERS
    if period is None and not ((introduced or every) and _can_stand_alone(groups, every, c)):
        return None
    said = _picked(groups, among, period.within if period else None)
    if not said:
        return None
    if period is None:
        [(positions, _), *others] = groups
        clear = every and (bool(others) or len(positions) > 1 or positions[0] < 2 or bool(said.days))
        period = Said(repeats=every, needs_month=not clear)
    return replace(period, within=None, repeats=period.repeats or every) | said


def _can_stand_alone(groups: list[Group], every: bool, c: Cursor) -> bool:
    """With no period, "the 15th" is a date and "every third day" a stride. Other rules read those."""
    positions, weekdays = groups[-1]
    if weekdays is None:
        by_number = c.peek(-2).word == "day" and c.peek(-1).kind is Kind.NUMBER
        return by_number or (every and not c.peek().is_time_like) or (every and c.sees("every"))
    if len(positions) > 1 and c.peek(-1).plural and not every:
        return False  # the last 7 days
    return weekdays != ALL_WEEK or not every or positions[-1] < 0 or positions == [1]


def _picked(groups: list[Group], among: tuple[int, ...], within: Unit | None) -> Said | None:
    nouns = {weekdays or groups[-1][1] or ALL_WEEK for _, weekdays in groups}
    positions = tuple(position for group, _ in groups for position in group)
    if len(nouns) > 1:
        if any(len(noun) > 1 for noun in nouns):
            return None
        pairs = tuple(NthWeekday(nth, (noun or min(nouns))[0]) for group, noun in groups for nth in group)
        return Said(nth_weekdays=pairs, within=within)
    [weekdays] = nouns
    if weekdays == ALL_WEEK and not among and within in (None, Unit.MONTH):
        return Said(days=positions)
    return Said(nth=positions, weekdays=() if weekdays == ALL_WEEK else weekdays, days=among, within=within)


@attempt
def _edge_of_period(c: Cursor) -> list[Group] | None:
    """The end of every month. "The end of the month" is one date."""
    if c.peek(-1).word == "every" and c.sees("month|quarter|year end"):
        return [([-1], ALL_WEEK)]
    edges = c.series(lambda c: c.pick({"end": -1, "start": 1, "starting": 1}) if c.take("the?") else None)
    return [(edges, ALL_WEEK)] if edges and (c.sees("of every") or c.peek(-2).word == "every") else None


@attempt
def _group(c: Cursor) -> Group | None:
    c.take("on? every?")
    if c.peek(-1).word != "every" and c.take("the? day"):
        numbers = c.series(number)
        return (
            (numbers, None)
            if numbers and not c.sees("am|pm|oclock|h") and c.peek().word not in MONTH_NUMBERS
            else None
        )
    if not (positions := _positions(c)):
        # "The first Monday and Thursday" repeats its position.
        earlier = next((token.value or -1 for token in reversed(c.tokens[max(c.at - 3, 0) : c.at - 2])), 0)
        shares = c.peek(-1).word == "and" and c.peek(-2).word in WEEKDAY_NUMBERS
        weekday = c.pick(WEEKDAY_NUMBERS) if shares and c.peek(-4).word not in ("and", "to", ",") else None
        return None if weekday is None else ([earlier], (weekday,))
    noun = _noun(c)
    if c.take("from the end", "counting? back|backwards from the end"):
        positions = [-abs(position) for position in positions]
    if c.take("but one"):
        positions = [position - 1 for position in positions]
    return positions, noun


def _noun(c: Cursor) -> tuple[int, ...] | None:
    if c.take("weekday", "working|week day"):
        return WORKING_DAYS
    if c.take("weekend day"):
        return WEEKEND
    c.take("instance|occurrence")
    if c.sees("of") and c.peek(1).word in WEEKDAY_NUMBERS:
        c.take("of")
    return ALL_WEEK if c.take("calendar? day") else weekday_choice(c)


@attempt
def _positions(c: Cursor) -> list[int] | None:
    return [position for run in c.series(_position_run) for position in run] or None


@attempt
def _position_run(c: Cursor) -> list[int] | None:
    """One position; a range, "10th to 15th"; or a number of them, "the last three"."""
    c.take("on? the? very?")
    if c.sees("first|last") and 0 < c.peek(1).value <= 31 and c.peek(1).kind is Kind.NUMBER:
        sign, size = -1 if c.sees("last") else 1, c.peek(1).value
        c.at += 2
        return [sign * position for position in range(1, size + 1)]
    first = _position(c)
    if first is None:
        return None
    last = _range_end(c) if first > 0 else None
    return list(range(first, last + 1)) if last and last > first else None if last else [first]


@attempt
def _range_end(c: Cursor) -> int | None:
    return ordinal(c) if c.take("to|through|- the?") else None


def _position(c: Cursor) -> int | None:
    if c.take("penultimate", "next to last", "last but one"):
        return -2
    if c.take("last"):
        return -1
    position = ordinal(c)
    return -position if position and c.take("to|from? the? last") else position


@attempt
def enclosing_period(c: Cursor) -> Said | None:
    if c.take("month|quarter|year end"):
        return Said(repeats=True, within=PERIODS[c.peek(-2).word])
    linked = c.take("of|in")
    every = c.take("every|all")
    if (linked or every) and (months := month_set(c)):
        in_year = year(c)
        during = Days(year=in_year, month=months[0]) if in_year and len(months) == 1 else None
        if in_year and not during:
            return None
        return Said(months=months, during=during, repeats=every or len(months) > 1)
    if linked and not every and c.sees("this|next") and (during := stretch(c)) and during.first:
        return Said(during=during, within=PERIODS.get(c.peek(-1).word))
    if not every and not (linked and c.take("the|a?")):
        return None
    size = 2 if c.take("other|alternate") else (number(c) or ordinal(c) or 1) if every else 1
    c.take("single|calendar")
    unit = c.pick(PERIODS)
    if not unit or (unit is Unit.QUARTER and size > 1) or (not linked and unit is not Unit.MONTH):
        return None
    return Said(repeats=True, within=unit, stride=Length(size, unit) if size > 1 else None)
