"""The fields of a rule that repeats. Its times of day are settled here."""

from dataclasses import replace
from datetime import datetime, time

from willdo.when.firing import daily_slots
from willdo.when.parts import DAY_SECONDS, DEFAULT_TIME, Unit, clock_at, clock_text, seconds_of
from willdo.when.phrase.bounds import bound_fields, skipped_dates
from willdo.when.phrase.halves import settle, settle_range, settle_times
from willdo.when.phrase.patterns import DAILY, MIXED, Fields, day_fields
from willdo.when.phrase.said import DAY_SLOTS, Clash, Clock, Days, Length, Moment, Said, Unsure
from willdo.when.rule import Rule

HOURLY, YEARLY = Length(1, Unit.HOUR), Length(1, Unit.YEAR)
BESIDE_NOTATION = {
    "repeats",
    "zone",
    "during",
    "seasons",
    "start",
    "until",
    "lasting",
    "consecutive",
    "total",
    "skip_dates",
}
PICKING = ("weekdays", "days", "nth", "nth_weekdays", "dates")


def recurring_fields(said: Said, now: datetime) -> Fields:
    if (said.delay and not (said.thereafter and said.interval)) or (said.lead and not said.clocks):
        raise Clash("It gives both a repeat and a delay. Say when it starts, as in “starting in an hour”.")
    if said.cron or said.rrule:
        if len(said.slots - BESIDE_NOTATION - {"exceptions"}) > 1:
            raise Unsure("It gives times in words beside a cron line or an RRULE. Keep one of them.")
        fields: Fields = {"cron": said.cron} if said.cron else {"rrule": said.rrule}
    else:
        said = _rehomed(said)
        fields = day_fields(said)
        fields |= _interval_fields(said, fields) if said.interval else _clock_fields(said)
        _check_frequency(said, fields)
    if excepted := [*map(str, said.exceptions), *skipped_dates(said, now.date())]:
        fields["exceptions"] = excepted
    if _counts_months_from_today(said):
        said = replace(said, start=Moment(Days.on(now.date())))
    return fields | bound_fields(said, fields, now)


def _counts_months_from_today(said: Said) -> bool:
    """With no day named its day is today's, and "every 6 months" must not first fire a month from now."""
    is_long = said.stride and said.stride.size > 1 and said.stride.unit in (Unit.MONTH, Unit.YEAR)
    return bool(is_long) and said.slots & (DAY_SLOTS | {"start", "seasons"}) == {"stride"}


def _rehomed(said: Said) -> Said:
    """Move what was read with one clause to where it belongs, given the others."""
    if said.minutes and not said.interval:
        said = replace(said, interval=HOURLY)
    if said.thereafter:
        said = _starting_with_its_date(said)
    start, until = said.start, said.until
    if not said.interval:
        if said.total == len(said.clocks):  # every day, twice, at 8 and 5
            said = replace(said, total=0)
        # In "every day starting tomorrow at 7am", 7am is every day's time.
        if not said.clocks and start and start.clock and not (start.clock.vague and said.parts):
            return replace(said, clocks=(start.clock,), start=start._replace(clock=None))
        if not said.clocks and until and until.clock and until.days and not until.clock.vague:
            return replace(said, clocks=(until.clock,), until=until._replace(clock=None))
        return said
    if len(said.on) == 1 and not said.stride and not said.during:
        said = replace(said, on=(), during=said.on[0])
    on_days = said.slots & DAY_SLOTS
    if on_days and start and until and start.clock and until.clock and not (start.days or until.days):
        return replace(said, window=(start.clock, until.clock), start=None, until=None)
    return said


def _starting_with_its_date(said: Said) -> Said:
    if len(said.on) > 1 or said.slots & (DAY_SLOTS | {"start"}) - {"on", "stride"} or len(said.clocks) > 1:
        raise Unsure("It gives one time and then a different repeat. Make a schedule for each.")
    clock = said.clocks[0] if said.interval and said.clocks else None
    start = Moment(said.on[0] if said.on else None, clock, said.delay)
    return replace(
        said, on=(), delay=0, clocks=() if clock else said.clocks, start=start if any(start) else None
    )


def _clock_fields(said: Said) -> Fields:
    if said.window or said.skip_clocks:
        raise Clash("It gives a range of hours, but not how often in it. Add something like “every hour”.")
    times = settle_times(said) or [DEFAULT_TIME]
    picks_days = said.slots & DAY_SLOTS - {"stride", "during"}
    if seconds_of(min(times)) < said.lead or (picks_days and "night" in said.parts and min(times) < time(6)):
        raise Unsure("That time is on the other side of midnight. Name its own day, with am or pm.")
    return {"times": [clock_text(clock_at(seconds_of(clock) - said.lead)) for clock in times]}


def _interval_fields(said: Said, days: Fields) -> Fields:
    window = _window(said)
    (size, unit), minutes = _on_the_clock(said)
    if minutes and size > 1 and not window:
        raise Unsure("It does not say which hours. Add a range, as in “from 8am to 8pm”.")
    if "unit" in days and not days.keys() & PICKING and days["unit"] is not Unit.DAY:
        raise Unsure("It repeats in two ways. Name the days, as in “every hour on Mondays”.")
    if not said.skip_clocks and days.get("every", 1) == 1:
        return {"every": size, "unit": unit, "minutes": minutes, "window": [*map(clock_text, window or ())]}
    # A rule has one stride and no excepted hours, so these are written out as times.
    if not (window or minutes) or not 60 <= size * unit.seconds <= DAY_SECONDS:
        raise Unsure("It does not say when each day begins and ends. Add a range, as in “from 9am to 5pm”.")
    slots = daily_slots(Rule("UTC", every=size, unit=unit, minutes=minutes, window=window))
    kept = [slot for slot in slots if not _is_skipped(slot, said.skip_clocks)]
    if not kept or (kept[-1] >= DAY_SECONDS and days):
        raise Clash(MIXED)
    return {"times": [clock_text(clock_at(slot)) for slot in kept]}


def _window(said: Said) -> tuple[time, time] | None:
    parts = (*said.parts, *filter(None, [said.hint]))
    bounded = said.window or (said.during and said.until)
    if said.clocks or len(parts) > 1 or (parts and not bounded):
        raise Clash("It gives both an interval and a time of day. Give a range, as in “from 9am to 5pm”.")
    return settle_range(*said.window, *parts) if said.window else None


def _on_the_clock(said: Said) -> tuple[Length, tuple[int, ...]]:
    """Every 30 minutes at :15 and :45 is every hour at those minutes."""
    assert said.interval
    if not said.minutes or said.interval.unit is Unit.HOUR:
        return said.interval, said.minutes
    step = said.interval.seconds // 60
    minutes = range(said.minutes[0] % step, 60, step) if step and not 3600 % said.interval.seconds else ()
    if not set(said.minutes) <= set(minutes):
        raise Unsure("The interval and the minutes past the hour do not go together. Keep one of them.")
    return HOURLY, tuple(minutes)


def _is_skipped(slot: int, ranges: tuple[tuple[Clock, Clock], ...]) -> bool:
    for opens, closes in ranges:
        first, last = map(seconds_of, [settle(opens)] * 2 if opens == closes else settle_range(opens, closes))
        if (slot - first) % DAY_SECONDS <= (last - first) % DAY_SECONDS:
            return True
    return False


def _check_frequency(said: Said, fields: Fields) -> None:
    """Twice a day needs two times, and three times a week three days."""
    if said.interval:
        named = max(len(said.minutes), 1) if not said.stride else 0
    elif said.stride == DAILY:
        named = len(set(fields["times"]))
    else:
        months = len(fields.get("months", ())) if said.stride == YEARLY else 1
        named = (len(said.nth) or max(1, *(len(fields.get(name, ())) for name in PICKING))) * max(months, 1)
    if said.each_period not in (0, named):
        raise Unsure(
            f"It asks for {said.each_period} each time round, but does not name that many times or days."
        )
