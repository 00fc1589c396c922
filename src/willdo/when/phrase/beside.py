"""Grammar of a day found from another: "the Tuesday after the first Monday", "or the Friday before"."""

from dataclasses import replace

from willdo.when.days import period_of
from willdo.when.parts import Unit
from willdo.when.phrase.amounts import length
from willdo.when.phrase.counted import counted_days, enclosing_period
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Days, Length, Said
from willdo.when.phrase.vocabulary import WEEKDAY_NUMBERS
from willdo.when.phrase.written import calendar_date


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
    c.take("the? first|1st|last?")
    return c.pick(WEEKDAY_NUMBERS)


def _shift_base(c: Cursor, dates_too: bool) -> Said | None:
    if base := counted_days(c):
        return base
    if c.sees("a") and c.peek(1).word in WEEKDAY_NUMBERS:  # the first Tuesday after a Monday in November
        weekday = WEEKDAY_NUMBERS[c.peek(1).word]
        c.at += 2
        period = enclosing_period(c)
        return period and period | Said(weekdays=(weekday,), nth=(1,))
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
