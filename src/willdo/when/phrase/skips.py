"""Grammar of exceptions: "except Sundays", "but not 5 to 9 July", "only on weekdays"."""

from dataclasses import replace
from functools import reduce
from operator import or_

from willdo.when.parts import NthWeekday, Unit
from willdo.when.phrase.clocks import clock_range
from willdo.when.phrase.counted import counted_days
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import single_day, stretch
from willdo.when.phrase.limits import time_of_moment
from willdo.when.phrase.occasions import date_range, listed_days
from willdo.when.phrase.said import Days, Said
from willdo.when.phrase.sets import month_set, weekday_choice, weekday_set

EXCEPT = (
    "but|though? just? except|skip|skipping|bar|minus|save|exclude|omit|omitting for?",
    "but|though|and? just? not|never",
    "apart|aside from",
    "other than",
    "with the exception of",
    "but? leave|leaving out",
    "unless it's|it|that is|falls? on? a?",
    "but",
)


@attempt
def exceptions(c: Cursor) -> Said | None:
    if not c.take(*EXCEPT):
        weekdays = weekday_set(c)
        return Said(skip_weekdays=weekdays) if weekdays and c.take("off|excluded|excepted") else None
    found = c.series(_exception, "and|or|nor|/") or c.series(_skipped_times, "and|or|nor")
    return reduce(or_, found) if found else None


@attempt
def also(c: Cursor) -> Said | None:
    """Weekends included; even on Sundays."""
    introduced = c.take("including|incl|even on|at? the?")
    c.take("on|at")
    weekdays = weekday_set(c)
    return (
        Said(also_weekdays=weekdays)
        if weekdays and (c.take("included|too", "as well") or introduced)
        else None
    )


@attempt
def only(c: Cursor) -> Said | None:
    """Only on weekdays; if that is a Friday."""
    if c.take("but? only? if|when it|that|it's|that's is|falls? on? a"):
        weekdays = weekday_choice(c) or weekday_set(c)
    else:
        weekdays = weekday_set(c) if c.take("but? only|just on|at?") else None
    return Said(only_weekdays=weekdays) if weekdays else None


@attempt
def _exception(c: Cursor) -> Said | None:
    c.take("not? on|in|during|over|for?")
    readings = []
    at = c.at
    for rule in (_skipped_count, _skipped_weekdays, _skipped_months, _skipped_dates):
        c.at = at
        if said := rule(c):
            readings.append((c.at, said))
    if not readings:
        return None
    c.at, said = max(readings, key=lambda reading: reading[0])
    return said


def _skipped_count(c: Cursor) -> Said | None:
    said = counted_days(c)
    if not said or said.months or said.during or said.stride or said.within not in (None, Unit.MONTH):
        return None
    if said.nth and (len(said.weekdays) != 1 or said.days):
        return None
    pairs = tuple(NthWeekday(nth, said.weekdays[0]) for nth in said.nth)
    return Said(exceptions=(*pairs, *said.nth_weekdays, *said.days))


def _skipped_weekdays(c: Cursor) -> Said | None:
    c.take("the|a|at?")
    weekdays = weekday_set(c)
    return Said(skip_weekdays=weekdays) if weekdays else None


def _skipped_months(c: Cursor) -> Said | None:
    c.take("from")
    months = month_set(c)
    return Said(skip_months=months) if months else None


def _skipped_dates(c: Cursor) -> Said | None:
    if found := date_range(c):
        ranges = [found]
    else:
        whole = stretch(c) if not c.peek(1).value or c.peek(1).value > 1900 else None
        ranges = [(days, days) for days in ([whole] if whole else _days_until_a_range(c))]
    if ranges and c.take("every year"):
        ranges = [(replace(opens, yearly=True), closes) for opens, closes in ranges]
    return Said(skip_dates=tuple(ranges)) if ranges else None


def _days_until_a_range(c: Cursor) -> tuple[Days, ...]:
    at = c.at
    days = listed_days(c) or ()
    if len(days) > 1 and c.sees("to|-|through") and c.peek(1).is_time_like:
        c.at = at
        return (first,) if (first := single_day(c)) else ()
    return days


@attempt
def _skipped_times(c: Cursor) -> Said | None:
    between = c.take("between")
    c.take("from")
    found = clock_range(c, between=between)
    if not found and (time := time_of_moment(c, bare=False)):
        found = (time, time)
    return Said(skip_clocks=(found,)) if found else None
