"""The fields of a rule that repeats: which days, and at what times."""

from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.when.firing import daily_slots
from willdo.when.parts import (
    ALL_WEEK,
    DAY_SECONDS,
    WEEKDAYS,
    WORKING_DAYS,
    Span,
    Unit,
    clock_at,
    clock_text,
    seconds_of,
)
from willdo.when.phrase.bounds import bound_fields, is_seasonal, skipped_dates
from willdo.when.phrase.halves import settle, settle_range, settle_times
from willdo.when.phrase.said import DAY_SLOTS, LIMITS, Clock, Length, Said, Unsure
from willdo.when.rule import Rule

Fields = dict[str, Any]
DAILY, HOURLY, YEARLY = Length(1, Unit.DAY), Length(1, Unit.HOUR), Length(1, Unit.YEAR)
MIXED = "It mixes days that one rule cannot hold. Make a schedule for each."


def recurring_fields(said: Said, now: datetime) -> Fields:
    if said.delay or said.lead:
        raise Unsure("It gives both a repeat and a delay. Say when it starts, as in “starting in an hour”.")
    if said.cron or said.rrule:
        if said.slots - {"repeats", "cron", "rrule", "during"} - LIMITS or said.slots & {
            "skip_weekdays",
            "skip_months",
            "skip_clocks",
            "only_weekdays",
            "roll",
        }:
            raise Unsure("It gives times in words beside a cron line or an RRULE. Keep one of them.")
        fields: Fields = {"cron": said.cron} if said.cron else {"rrule": said.rrule}
    else:
        said = _rehomed(said)
        fields = day_fields(said, now.date())
        fields |= _interval_fields(said, fields) if said.interval else _clock_fields(said)
        _check_frequency(said, fields)
    if excepted := [*map(str, said.exceptions), *skipped_dates(said, now.date())]:
        fields["exceptions"] = excepted
    return fields | bound_fields(said, fields, now)


def _rehomed(said: Said) -> Said:
    """Move what was read with one clause to where it belongs, given the others."""
    if said.minutes and not said.interval:
        said = replace(said, interval=HOURLY)
    start, until = said.start, said.until
    if not said.interval and not said.clocks:
        # In "every day starting tomorrow at 7am", 7am is every day's time.
        if start and start.clock and not (start.clock.vague and said.parts):
            return replace(said, clocks=(start.clock,), start=start._replace(clock=None))
        if until and until.clock and until.days and not until.clock.vague:
            return replace(said, clocks=(until.clock,), until=until._replace(clock=None))
    daily_interval = said.interval and said.slots & DAY_SLOTS
    if daily_interval and start and until and start.clock and until.clock and not (start.days or until.days):
        return replace(said, window=(start.clock, until.clock), start=None, until=None)
    if said.interval and len(said.on) == 1 and not said.stride:
        return replace(said, on=(), during=said.on[0]) if not said.during else said
    return said


def day_fields(said: Said, today: date) -> Fields:
    said = _rolled(_dates_as_pattern(said, today))
    stride = said.stride
    if said.needs_month and not (said.months or (stride and stride.unit in (Unit.MONTH, Unit.YEAR))):
        raise Unsure(
            "It is not clear what the days are counted in. Add “of the month”, or say “every other”."
        )
    counted = bool(said.nth or said.nth_weekdays)
    if said.within is Unit.QUARTER and stride:
        if not counted and not said.days:
            raise Unsure("It does not say which day of the quarter. Add one, as in “the first day”.")
        said, stride, counted = replace(said, nth=said.nth or said.days, days=()), None, True
    if (
        stride
        and stride.unit in (Unit.MONTH, Unit.YEAR)
        and said.weekdays
        and not (counted or said.months or said.weeks)
    ):
        raise Unsure("It does not say which of the month's weekdays. Add one, as in “the first Monday”.")
    if said.weekdays and said.days and not counted:
        raise Unsure(MIXED)
    fields: Fields = {
        "weekdays": [WEEKDAYS[day] for day in _weekdays(said)],
        "nth_weekdays": [*map(str, said.nth_weekdays)],
        "days": said.days,
        "dates": _yearly_dates(said),
        "weeks": said.weeks,
        "months": _without(said.months, said.skip_months, tuple(range(1, 13))),
        "nth": said.nth,
        "within": said.within if counted else None,
        "shift": said.shift,
    }
    if stride and (stride.size != 1 or stride.unit is not Unit.DAY):
        fields |= {"every": stride.size, "unit": stride.unit}
    if (
        not stride
        and said.months
        and not said.interval
        and not (counted or said.days or said.weekdays or said.parts)
    ):
        raise Unsure("It does not say which day of the month. Add one, as in “on the 1st”.")
    if said.weeks and not (counted or said.weekdays or said.interval or stride == DAILY or said.parts):
        raise Unsure("It does not say which day of those weeks. Add one, as in “on Monday”.")
    return {name: value for name, value in fields.items() if value or name == "every"}


def _weekdays(said: Said) -> tuple[int, ...]:
    if said.nth and (said.skip_weekdays or said.only_weekdays):
        raise Unsure(MIXED)
    weekdays = said.weekdays or said.only_weekdays
    if said.only_weekdays and said.only_weekdays != weekdays:
        raise Unsure(MIXED)
    needs_a_day = said.stride and said.stride.unit is not Unit.DAY and not (weekdays or said.days or said.on)
    if said.skip_weekdays and needs_a_day:
        raise Unsure("It says which days to skip, but not which to keep. Name the day.")
    return _without(weekdays, said.skip_weekdays, ALL_WEEK)


def _without(kept: tuple[int, ...], skipped: tuple[int, ...], everything: tuple[int, ...]) -> tuple[int, ...]:
    if not skipped:
        return kept
    if left := tuple(item for item in kept or everything if item not in skipped):
        return left
    raise InvalidInput("Its exceptions leave no day, so it would never fire.")


def _dates_as_pattern(said: Said, today: date) -> Said:
    """Beside a repeat, "on Tuesday" is a weekday, and "on the 5th" a day of the month."""
    if not said.on:
        return said
    unit = said.stride.unit if said.stride else None
    if any(days.first or days.year or days.offset or days.doubt for days in said.on):
        raise Unsure("It gives both a repeat and a single date. Say “starting” if that is the first day.")
    rest = replace(said, on=())
    if all(not days.day for days in said.on):
        if unit is Unit.DAY and said.stride == DAILY and len(said.on) == 1 and not said.interval:
            raise Unsure("It says both every day and one weekday. Keep one of them.")
        return rest | Said(weekdays=tuple(sorted({days.weekday or 0 for days in said.on})))
    only = tuple({days.weekday for days in said.on if days.weekday is not None})
    if unit in (Unit.DAY, Unit.WEEK) or not all(days.day for days in said.on) or (only and len(said.on) > 1):
        raise Unsure(MIXED)
    rest |= Said(only_weekdays=only)
    months = {days.month for days in said.on}
    if (0 in months and len(months) > 1) or (unit is Unit.MONTH and months != {0}):
        raise Unsure(MIXED)
    if len(months) > 1:
        return replace(said, only_weekdays=rest.only_weekdays)
    return rest | Said(days=tuple(days.day for days in said.on), months=tuple(months - {0}))


def _yearly_dates(said: Said) -> list[str]:
    ranges = [(days, days) for days in said.on] + list(said.seasons if is_seasonal(said) else ())
    return [
        str(Span((opens.month or closes.month, opens.day), (closes.month or opens.month, closes.day)))
        for opens, closes in ranges
    ]


def _rolled(said: Said) -> Said:
    """The 15th, or the working day before: the last working day among the 13th, 14th and 15th."""
    if not said.roll:
        return said
    if len(said.days) == 1 and not said.weekdays and not said.nth:
        days = tuple(said.days[0] + said.roll * step for step in range(3))
        if all(0 < abs(day) <= 28 for day in days):
            return replace(said, days=days, weekdays=WORKING_DAYS, nth=(said.roll,))
    raise Unsure("A rule cannot move that day off the weekend. Try “the first (or last) working day”.")


def _clock_fields(said: Said) -> Fields:
    if said.window or said.skip_clocks:
        raise Unsure("It gives a range of hours, but not how often in it. Add something like “every hour”.")
    times = settle_times(said.clocks, said.parts)
    picks_days = said.slots & DAY_SLOTS - {"stride", "during"}
    if picks_days and "night" in said.parts and min(times) < time(6):
        raise Unsure("The small hours of a night belong to the next day. Name that day, with am.")
    return {"times": [*map(clock_text, times)] or ["09:00"]}


def _interval_fields(said: Said, days: Fields) -> Fields:
    assert said.interval
    size, unit = said.interval
    part = said.parts[0] if len(said.parts) == 1 else None
    if said.clocks or (said.parts and not (part and (said.window or (said.during and said.until)))):
        raise Unsure("It gives both an interval and a time of day. Give a range, as in “from 9am to 5pm”.")
    window = settle_range(*said.window, part) if said.window else None
    minutes = said.minutes
    if minutes and unit is not Unit.HOUR:
        if said.interval.seconds * len(minutes) != 3600 and 3600 % (said.interval.seconds or 7):
            raise Unsure("The interval and the minutes past the hour do not go together. Keep one of them.")
        step = said.interval.seconds // 60 or 60
        minutes, size, unit = tuple(sorted({*minutes, *range(minutes[0] % step, 60, step)})), 1, Unit.HOUR
    if minutes and size > 1 and not window:
        raise Unsure("It does not say which hours. Add a range, as in “from 8am to 8pm”.")
    fields = {
        "every": size,
        "unit": unit,
        "minutes": minutes,
        "window": window and [*map(clock_text, window)],
    }
    if not said.skip_clocks and days.get("every", 1) == 1:
        if "unit" in days and not days.keys() & {"weekdays", "days", "nth", "nth_weekdays", "dates"}:
            raise Unsure("It repeats in two ways. Name the days, as in “every hour on Mondays”.")
        return fields
    # A rule has one stride and no excepted hours, so these are written out as times.
    if not (window or minutes) or not 60 <= said.interval.seconds <= DAY_SECONDS:
        raise Unsure("It does not say when each day begins and ends. Add a range, as in “from 9am to 5pm”.")
    slots = daily_slots(Rule("UTC", every=size, unit=unit, minutes=minutes, window=window))
    if slots and slots[-1] >= DAY_SECONDS and days:
        raise Unsure(MIXED)
    return {
        "times": [clock_text(clock_at(slot)) for slot in slots if not _is_skipped(slot, said.skip_clocks)]
    }


def _is_skipped(slot: int, ranges: tuple[tuple[Clock, Clock], ...]) -> bool:
    for opens, closes in ranges:
        first, last = map(
            seconds_of, (settle(opens),) * 2 if opens == closes else settle_range(opens, closes)
        )
        if (slot - first) % DAY_SECONDS <= (last - first) % DAY_SECONDS:
            return True
    return False


def _check_frequency(said: Said, fields: Fields) -> None:
    """Twice a day needs two times, and three times a week three days."""
    if not said.each_period or (said.interval and said.each_period == 1 and not said.stride):
        return
    if said.interval:
        named = len(said.minutes)
    elif said.stride == DAILY:
        named = len(set(fields["times"]))
    else:
        sizes = [len(fields.get(name, ())) for name in ("weekdays", "days", "nth", "nth_weekdays", "dates")]
        yearly = len(fields.get("months", ())) if said.stride == YEARLY else 1
        named = (len(said.nth) or max(*sizes, 1)) * max(yearly, 1)
    if named != said.each_period:
        raise Unsure(f"It says {said.each_period} times, but not which. Name each time or day.")
