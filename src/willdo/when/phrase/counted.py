"""Grammar of days counted within a period: "the 1st and 15th of every month", "the last working day"."""

from dataclasses import replace

from willdo.when.days import period_of
from willdo.when.parts import ALL_WEEK, WEEKEND, WORKING_DAYS, NthWeekday, Unit
from willdo.when.phrase.amounts import length, number, ordinal
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import PERIODS, calendar_date, stretch, year
from willdo.when.phrase.said import Days, Length, Said
from willdo.when.phrase.sets import month_set, weekday_choice
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import WEEKDAY_NUMBERS

Group = tuple[list[int], tuple[int, ...] | None]
"""Positions, and the weekdays that they count. None where no noun was said, as in "the 15th"."""


@attempt
def counted_days(c: Cursor) -> Said | None:
    every = c.take("on? every")
    if not every:
        c.take("on|at")
    introduced = every or c.sees("the|day")
    groups = _edge_of_period(c) or c.series(_group)
    if not groups:
        return None
    among = tuple(_positions(c) or ()) if c.take("among") else ()
    if among:
        c.take("day")
    period = _period(c)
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
    if c.take("the? day"):
        numbers = c.series(number)
        return (numbers, None) if numbers else None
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
def _period(c: Cursor) -> Said | None:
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


@attempt
def shifted_days(c: Cursor) -> Said | None:
    """The Tuesday after the first Monday of November; two days before the end of every month."""
    every = c.take("on? every") or not c.take("on?")
    weekday = _lone_weekday(c)
    distance = None if weekday is not None else Length(1, Unit.DAY) if c.take("the day") else length(c)
    inclusive = weekday is not None and c.take("on or")
    sign = 1 if c.take("after|following", "that|which follows") else -1 if c.take("before|preceding") else 0
    if not sign or (weekday is None and (not distance or distance.unit not in (Unit.DAY, Unit.WEEK))):
        return None
    base = _shift_base(c, every or weekday is not None)
    if not base:
        return None
    base = replace(base, repeats=base.repeats or every, needs_month=base.needs_month and not every)
    if distance:
        return replace(base, shift=sign * distance.size * (7 if distance.unit is Unit.WEEK else 1))
    return _weekday_beside(base, weekday or 0, sign, inclusive)


@attempt
def _lone_weekday(c: Cursor) -> int | None:
    c.take("the? first|1st?")
    return c.pick(WEEKDAY_NUMBERS)


def _shift_base(c: Cursor, dates_too: bool) -> Said | None:
    if base := counted_days(c):
        return base
    if c.take("the? end of the? month", "month end"):
        return Said(days=(-1,))
    found = calendar_date(c, introduced=True) if dates_too else None
    if not found or found.doubt:
        return None
    during = Days(*period_of(c.today.replace(found.year, 1, 1), Unit.YEAR)) if found.year else None
    return Said(days=(found.day,), months=(found.month,) if found.month else (), during=during)


def _weekday_beside(base: Said, weekday: int, sign: int, inclusive: bool) -> Said | None:
    anchors = {*base.weekdays, *(nth.weekday for nth in base.nth_weekdays)}
    if len(anchors) == 1:
        return replace(base, shift=sign * ((sign * (weekday - min(anchors))) % 7 or 7 * (not inclusive)))
    if anchors or len(base.days) != 1:
        return None
    [day] = base.days
    first = day + (not inclusive if sign > 0 else -6 - (not inclusive))
    # A week that runs out of the month is found as the week beside it, and shifted.
    for shift in (0, 7 * sign):
        week = range(first - shift, first - shift + 7)
        if set(week) <= set(range(1, max(day, 28) + 1) if day > 0 else range(-28, 0)):
            return replace(base, days=tuple(week), only_weekdays=(weekday,), shift=shift)
    return None


@attempt
def working_day_beside(c: Cursor) -> Said | None:
    """The first working day after the 15th of every month."""
    if not c.take(
        "on? every|the? first|1st|last|next? working day", "on? every|the? first|1st|last|next? weekday"
    ):
        return None
    inclusive = c.take("on or")
    sign = c.pick({"after": 1, "following": 1, "before": -1})
    base = counted_days(c) if sign else None
    if not sign or not base or len(base.days) != 1 or base.nth:
        return None
    return replace(base, days=(base.days[0] + sign * (not inclusive),), roll=sign)


@attempt
def weekend_roll(c: Cursor) -> Said | None:
    """Or the Friday before if it falls on a weekend; if that is a weekend, the next working day."""
    c.take("but|or")
    condition_first = _if_weekend(c)
    c.take(",? then? use|do|make|move? it? to|on? the?")
    if c.take("previous|preceding|prior working day", "previous|preceding|prior weekday|friday") or c.take(
        "last? working day before that|it?", "friday|weekday before that|it?"
    ):
        roll = -1
    elif c.take("next|following working day", "next|following weekday|monday", "monday after that|it?"):
        roll = 1
    else:
        return None
    c.take("instead")
    return Said(roll=roll) if condition_first or _if_weekend(c) else None


def _if_weekend(c: Cursor) -> bool:
    return c.take(",? if|when it|that|it's|that's|thats is|falls|lands? on|at? a|the? weekend")
