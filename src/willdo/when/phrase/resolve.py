"""What was said about time becomes a rule. Whatever cannot be put into the rule causes a doubt."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice, product
from typing import Any

from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput
from willdo.when.days import ONE_DAY, add_periods, firing_days, period_of
from willdo.when.firing import ONE_SECOND, next_fire
from willdo.when.parts import (
    ALL_WEEK,
    DAY_SECONDS,
    DEFAULT_TIME,
    LONGEST_MONTH,
    MONTHS,
    WEEKDAYS,
    Unit,
    clock_at,
    clock_text,
    seconds_of,
)
from willdo.when.phrase.clocks import candidates, exactly, seconds_of_times, window_of
from willdo.when.phrase.notation import five_fields
from willdo.when.phrase.timing import LIMITS, TODAY, TWO_SCHEDULES, Clock, Day, Length, Timing, Unsure
from willdo.when.rule import Rule
from willdo.when.sentence import date_text
from willdo.when.validate import read_rule
from willdo.when.zones import instant, whole_second

Fields = dict[str, Any]
YEARLY_HOLIDAYS = {(12, 24), (12, 25), (12, 26), (12, 31), (1, 1)}
SEARCHED = timedelta(days=366 * 29)


def resolve(timing: Timing, now: datetime) -> Rule:
    """`now` is in the person's zone."""
    if timing.other_reading:
        own = timing.but(other_reading=None)
        other = own.but(
            **{name: getattr(timing.other_reading, name) for name in ("days", "unit", "every", "per")}
        )
        raise Unsure(
            "How often is that? It can be read in two ways.", own, other.but(days=other.days or own.days)
        )
    if "," in timing.zone:
        zones = timing.zone.split(",")
        raise Unsure("Several time zones have that name.", *(timing.but(zone=zone) for zone in zones))
    if any(day.otherwise for day in timing.days):
        day_first = tuple(day._replace(otherwise=None) for day in timing.days)
        month_first = tuple(day.otherwise or day for day in timing.days)
        raise Unsure(
            "Does the day or the month come first?", timing.but(days=day_first), timing.but(days=month_first)
        )
    now = now.astimezone(find_zone(timing.zone)) if timing.zone else now
    if timing.recurs or _implies_repeat(timing):
        return _repeating(timing, now)
    return read_rule(
        {"at": [moment.isoformat() for moment in _once(timing, now)]}, now=now, zone=str(now.tzinfo)
    )


def understood(timing: Timing) -> Fields:
    """The fields that need no decision, to open a form with."""
    if not timing.recurs:
        return {}
    weekdays = sorted({weekday for day in timing.days for weekday in day.weekdays})
    fields = {"unit": timing.unit, "every": max(timing.every, 0), "weekdays": _names(weekdays)}
    return {name: value for name, value in fields.items() if value}


def _only(timing: Timing, *allowed: str) -> None:
    if timing.said - {"zone", *allowed}:
        raise Unsure("Those words about time do not fit together. Say the schedule in one piece.")


def _implies_repeat(timing: Timing) -> bool:
    """ "At 9 for five days" and "Mon Wed Fri" repeat, with no word that says so."""
    lasts = timing.length and not timing.length.unit.seconds
    bounded = timing.times and not timing.days and (lasts or timing.until or timing.excepted)
    return bool(bounded) or (
        _are_weekdays(timing.days) and (len(timing.days) > 2 or bool(lasts or timing.until))
    )


def _are_weekdays(days: tuple[Day, ...]) -> bool:
    return bool(days) and all(day == Day(day.weekdays, repeats=day.repeats) for day in days)


# Once


def _once(timing: Timing, now: datetime) -> list[datetime]:
    if timing.delay:
        _only(timing, "delay")
        return [whole_second(now) + timedelta(seconds=timing.delay)]
    if timing.moments:
        _only(timing, "moments")
        return [
            _at(find_day(day, now.date()), candidates(clock._replace(half="24"))[0], now, clock.fold)
            for day, clock in timing.moments
        ]
    if timing.count == (len(timing.times) or 1) * (len(timing.days) or 1):
        timing = timing.but(count=0)
    if (
        timing.period
        and timing.days
        and all(
            day.later is None and bool(day.month) == (timing.period.within is Unit.YEAR)
            for day in timing.days
        )
    ):
        period: Fields = {"within": timing.period.within, "later": timing.period.later, "said_next": False}
        period |= {"month": timing.period.month} if timing.period.month else {}
        timing = timing.but(days=tuple(day._replace(**period) for day in timing.days), period=None)
    if (
        len(timing.months) == 1
        and timing.days
        and all((day.day or day.nth) and not day.month for day in timing.days)
    ):
        timing = timing.but(
            days=tuple(day._replace(month=timing.months[0]) for day in timing.days), months=()
        )
    if not timing.times and not timing.days:
        raise Unsure("It does not say exactly when. Add a day or a time.")
    _only(timing, "days", "times", "offset")
    is_open = [day.later is None and not day.year and not day.said_next for day in timing.days]
    if len(is_open) > 1 + all(day.month and day.day for day in timing.days) and all(is_open):
        dates = (find_day(day, now.date(), now.date() + ONE_DAY) for day in timing.days)
        raise Unsure(
            "Is that once, or does it repeat?",
            timing.but(repeats=True),
            timing.but(days=tuple(map(_dated, dates))),
        )
    seconds = [one + int(timing.offset) for one in seconds_of_times(timing)] or [seconds_of(DEFAULT_TIME)]
    if timing.days:
        return [moment for day in timing.days for moment in _on_day(day, seconds, timing, now)]
    moments = [_coming(one, now) for one in seconds]
    if len(moments) > 1 and (len(moments) > 2 or max(moments).astimezone(now.tzinfo).date() > now.date()):
        each = timing.but(days=(TODAY._replace(later=int(_at(now.date(), min(seconds), now) <= now)),))
        raise Unsure("Is that once, or every day?", timing.but(repeats=True), each)
    return moments


def _at(day: date, seconds: int, now: datetime, fold: int = 0) -> datetime:
    assert now.tzinfo
    return instant(
        day + timedelta(days=seconds // DAY_SECONDS), clock_at(seconds).replace(fold=fold), now.tzinfo
    )


def _coming(seconds: int, now: datetime) -> datetime:
    moments = (_at(now.date() + ONE_DAY * later, seconds % DAY_SECONDS, now) for later in count())
    return next(moment for moment in moments if moment > now)


def _on_day(day: Day, seconds: list[int], timing: Timing, now: datetime) -> list[datetime]:
    today = now.date()
    if any(clock.part == "midnight" for clock in timing.times):
        if day != TODAY:
            start, end = (timing.but(times=(Clock(hour, half="24"),)) for hour in (0, 24))
            raise Unsure("Is that the midnight at the start of the day, or at its end?", end, start)
        seconds = [one or DAY_SECONDS for one in seconds]
    passed = _at(today, min(seconds), now) <= now
    found = find_day(day, today, today + ONE_DAY * passed, timing)
    if found == today and day == Day(day.weekdays):
        readings = (timing.but(days=(one,)) for one in (TODAY, day._replace(later=1)))
        raise Unsure(f"Is that today, or {WEEKDAYS[today.weekday()].title()} next week?", *readings)
    if found == today and passed:
        if len(seconds) == 1 and timing.times and (late := max(candidates(timing.times[0]))) > seconds[0]:
            raise Unsure(
                f"{clock_at(seconds[0]):%H:%M} has already passed.", timing.but(times=(exactly(late),))
            )
        raise InvalidInput(f"{clock_at(min(seconds)):%H:%M} has already passed today. Choose a later time.")
    if day == TODAY and min(seconds) >= DAY_SECONDS and _at(today, min(seconds) - DAY_SECONDS, now) > now:
        found -= ONE_DAY  # "Tonight at 2", said at 1.
    return [_at(found, one, now) for one in seconds]


def find_day(day: Day, today: date, since: date | None = None, timing: Timing | None = None) -> date:
    """The first day that fits, from `since` on unless the words fix the day."""
    since = since or today
    _check_exists(day)
    if day.otherwise:
        raise Unsure("Does the day or the month come first? Write the month's name.")
    if day.nth and not (day.month or day.within):
        raise Unsure('Of which month is that? Say, for example, "the last Friday of March".')
    if day.said_next:
        coming = find_day(day._replace(said_next=False, later=1), today)
        if period_of(coming, Unit.WEEK) != period_of(today, Unit.WEEK):
            return coming
        choices = map(_dated, (coming, coming + 7 * ONE_DAY))
        reason = f"Is that {date_text(coming)}, or a week later?"
        raise Unsure(reason, *(timing.but(days=(one,)) for one in choices if timing))
    fixed = bool(day.year) or (day.later is not None and day.within is not None)
    if day.within and day.later is not None:
        first, last = period_of(today, day.within, day.later)
    elif day.year:
        first, last = date(day.year, 1, 1), date(day.year, 12, 31)
    else:
        first = today + ONE_DAY * day.later if day.later is not None else today if day.shift else since
        last = first + SEARCHED
    within = day.within if day.nth and day.within is not Unit.DAY else None
    pattern = Rule(
        "UTC",
        weekdays=() if day.day else day.weekdays,
        days=day.among or (day.day,) * bool(day.day),
        months=(day.month,) * bool(day.month),
        nth=(day.nth,) * bool(day.nth),
        within=within,
    )
    for found in firing_days(pattern, first, last):
        if day.weekdays and found.weekday() not in day.weekdays:
            raise Unsure(f"That date is {date_text(found)}, which is not the weekday that was named.")
        if (moved := _shifted(found, day.shift)) >= since or fixed:
            return moved
    raise InvalidInput("There is no such day. Choose a day that exists.")


def _dated(day: date) -> Day:
    return Day(day=day.day, month=day.month, year=day.year)


def _check_exists(day: Day) -> None:
    if day.month > 12 or day.day > 31:
        raise InvalidInput("There is no such date. Choose a day that exists.")
    if day.month and day.day > LONGEST_MONTH[day.month - 1]:
        raise InvalidInput(f"{MONTHS[day.month - 1].title()} has no day {day.day}. Choose a day that exists.")


def _shifted(day: date, steps: tuple[Length, ...]) -> date:
    for amount, unit, weekdays in steps:
        if abs(amount) > 40_000:
            raise OverflowError
        if weekdays and amount:
            days = (day + ONE_DAY * (away if amount > 0 else -away) for away in count(1))
            day = next(islice((one for one in days if one.weekday() in weekdays), int(abs(amount)) - 1, None))
        else:
            day = add_periods(day, int(amount), unit)
    return day


# Repeating


def _repeating(timing: Timing, now: datetime) -> Rule:
    if timing.every < 0:
        raise InvalidInput("An interval takes a whole number from 1. Say how long to wait between times.")
    timing = _with_bounds_sorted(timing)
    if timing.cron or timing.rrule:
        _only(timing, "cron", "rrule", "repeats", *LIMITS)
        fields: Fields = {"cron": five_fields(timing.cron)} if timing.cron else {"rrule": timing.rrule}
    else:
        _only(timing, *timing.said - {"delay", "moments", "period"})
        fields = _day_fields(timing, now.date()) | (
            _interval_fields(timing) if timing.is_interval else _time_fields(timing)
        )
    fields |= _limit_fields(timing, fields, now)
    rule = read_rule(fields, now=now, zone=str(now.tzinfo))
    if not timing.length:
        return rule
    until = _end_after(timing.length, rule, now, counts_from_now=not timing.start and not timing.start_time)
    return read_rule(fields | {"until": min(until, rule.until or until).isoformat()}, now=now, zone=rule.zone)


def _with_bounds_sorted(timing: Timing) -> Timing:
    """Some words mean one thing beside an interval, and another beside a daily or longer repeat."""
    if timing.period and not (timing.start or timing.until):
        timing = timing.but(start=timing.period, until=timing.period, period=None)
    if not timing.is_interval:
        if not timing.times and not timing.cron and (clock := timing.start_time or timing.until_time):
            return timing.but(times=(clock,), **{"start_time" if timing.start_time else "until_time": None})
        return timing
    if len(timing.days) == 1 and not (timing.repeats or timing.start or timing.until):
        timing = timing.but(start=timing.days[0], until=timing.days[0], days=())
    if timing.window and len(timing.times) == 1 and timing.times[0].hour is None:
        opens = timing.window[0]._replace(part=timing.times[0].part)
        return timing.but(window=(opens, timing.window[1]), times=())
    if timing.start and len(timing.times) == 1 and not timing.start_time and timing.start != timing.until:
        return timing.but(start_time=timing.times[0], times=())
    return timing


def _interval_fields(timing: Timing) -> Fields:
    if timing.times or timing.offset:
        raise Unsure('An interval takes hours such as "from 9 to 5", or a start such as "starting at 8am".')
    fields: Fields = {"unit": timing.unit, "every": timing.every or 1, "minutes": timing.minutes}
    if timing.per > 1 and timing.per != len(timing.minutes):
        if timing.unit is not Unit.HOUR or 60 * fields["every"] % timing.per or timing.minutes:
            raise Unsure(f"At which minutes are the {timing.per} times?")
        fields |= {"unit": Unit.MINUTE, "every": 60 * fields["every"] // timing.per}
    return fields | {"window": timing.window and [*map(clock_text, window_of(timing))]}


def _time_fields(timing: Timing) -> Fields:
    _only(timing, *timing.said - {"window", "minutes"})
    seconds = [one + int(timing.offset) for one in seconds_of_times(timing)]
    if not (timing.unit or timing.days or timing.dates or seconds):
        raise Unsure("It does not say how often. Add a word such as daily or weekly.")
    if timing.days and not all(0 <= one < DAY_SECONDS for one in seconds):
        raise Unsure("That time falls on another day than the one named. Name the day that it falls on.")
    listed = (
        len(seconds)
        if timing.unit in (Unit.DAY, None)
        else sum(len(day.weekdays) or 1 for day in timing.days)
    )
    if timing.per and timing.per != (listed or 1):
        raise Unsure(
            f"When are the {timing.per} times? Name each {'time' if timing.unit is Unit.DAY else 'day'}."
        )
    return {"times": [clock_text(clock_at(one)) for one in seconds]}


def _day_fields(timing: Timing, today: date) -> Fields:
    days, unit = timing.days, None if timing.is_interval else timing.unit
    if unit is Unit.QUARTER:
        if not days or timing.every > 1 or timing.start:
            return _day_fields(timing.but(unit=Unit.MONTH, every=3 * timing.every), today)
        days, unit = tuple(day._replace(day=0, nth=day.nth or day.day, within=unit) for day in days), None
        if not all(day.nth for day in days) or any(day.day > 28 for day in timing.days):
            raise Unsure("On which day of the quarter is that?")
    fields: Fields = {
        "unit": unit,
        "every": (unit and timing.every) or None,
        "months": timing.months,
        "weeks": timing.weeks,
    }
    if timing.dates:
        if days or not (timing.repeats or unit is Unit.YEAR):
            raise Unsure('Are those dates once, or each year? Say "from … to …", or add "every year".')
        return fields | {"dates": [_yearly(*span) for span in timing.dates]}
    if not days and unit in (Unit.MONTH, Unit.YEAR) and any(clock.bare for clock in timing.times):
        raise Unsure('Is that number a day or an hour? Write it as "the 3rd" or "at 3pm".')
    if not days and unit is Unit.MONTH:
        days = (Day(day=_edge(timing.start, today, today, 0).day if timing.start else today.day),)
    if not days:
        if timing.months and not timing.unit:
            raise Unsure("On which days of the month is that?")
        return fields
    if any(day.later is not None or day.year or day.said_next for day in days):
        raise Unsure('A repeat has one day beside it. Say "starting" if it begins then.')
    if unit is Unit.DAY and timing.every == 1:
        if not timing.repeats and len(days) == 1:
            raise Unsure("It names both every day and one day.")
        fields |= {"unit": None, "every": None}
    if unit in (Unit.MONTH, Unit.YEAR) and _are_weekdays(days) and not (timing.repeats or timing.weeks):
        raise Unsure(f'Which of them in the {unit}? Say, for example, "the first Monday".')
    if (
        unit is Unit.WEEK
        and timing.every == 1
        and not any(day.weekdays or day.within is Unit.WEEK for day in days)
    ):
        raise Unsure("A weekly repeat takes a weekday, and not a date.")
    picked = _picked(days, timing)
    if picked.get("months") and timing.months:
        raise Unsure(TWO_SCHEDULES)
    if (
        unit is Unit.YEAR
        and picked.get("nth")
        and not (picked.get("months") or timing.months or days[0].within)
    ):
        raise Unsure("In which month is that?")
    return fields | {name: value for name, value in picked.items() if value}


def _picked(days: tuple[Day, ...], timing: Timing) -> Fields:
    """One rule holds days of one shape only."""
    for day in days:
        _check_exists(day)
    last = days[-1]
    shapes = {(bool(day.weekdays), bool(day.day), bool(day.nth), bool(day.month), day.shift) for day in days}
    if len(shapes) > 1 or len({day.within or last.within for day in days}) > 1:
        raise Unsure(TWO_SCHEDULES)
    months = sorted({day.month for day in days} - {0})
    numbers = sorted({day.day for day in days} - {0})
    fields: Fields = {
        "weekdays": _names(sorted({one for day in days for one in day.weekdays})),
        "shift": _shift(last),
    }
    places = {(day.weekdays, day.day, day.nth) for day in days}
    is_grid = len(set(product(places, months or [0]))) == len({day[:5] for day in days})
    if months and min(numbers, default=0) > 0 and not last.shift and (not is_grid or len(months) == 1):
        return fields | {"dates": [f"{day.month:02}-{day.day:02}" for day in days]}
    if not is_grid:
        raise Unsure(TWO_SCHEDULES)
    fields |= {"months": months}
    if last.nth:
        fields |= {"within": last.within or Unit.MONTH, "days": last.among}
        if len({day.weekdays for day in days}) == 1:
            return fields | {"nth": [day.nth for day in days]}
        if any(len(day.weekdays) != 1 for day in days):
            raise Unsure(TWO_SCHEDULES)
        return fields | {
            "weekdays": (),
            "nth_weekdays": [f"{day.nth}{WEEKDAYS[day.weekdays[0]]}" for day in days],
        }
    shortest = min(LONGEST_MONTH[month - 1] - (month == 2) for month in months or timing.months or [2])
    if timing.skips_short_months or last.weekdays or len(months) == 1 or max(numbers, default=0) <= shortest:
        return fields | {"days": numbers}
    if numbers[-1] == 31 or numbers[0] < 0:
        return fields | {"days": [-1 if number == 31 else number for number in numbers]}
    # Of the 30th and the last day, the earlier is the 30th wherever there is one.
    return fields | {"days": [*numbers, -1], "nth": list(range(1, len(numbers) + 1)), "within": Unit.MONTH}


def _shift(day: Day) -> int:
    """In days, which must be the same number every time."""
    total = 0
    for amount, unit, weekdays in day.shift:
        if unit not in (Unit.DAY, Unit.WEEK) or (weekdays and len(day.weekdays) != 1):
            raise Unsure("A repeat can only be moved by a fixed number of days.")
        origin = date.fromordinal(700_001 + (day.weekdays or (0,))[0] + total)
        total += (_shifted(origin, (Length(amount, unit, weekdays),)) - origin).days
    return total


def _yearly(first: Day, last: Day) -> str:
    return f"{first.month:02}-{first.day:02}/{last.month:02}-{last.day:02}"


def _names(weekdays: list[int]) -> list[str]:
    return [WEEKDAYS[weekday][:3] for weekday in weekdays]


def _limit_fields(timing: Timing, fields: Fields, now: datetime) -> Fields:
    today = first = now.date()
    limits: Fields = {"count": timing.count} if timing.count else {}
    if timing.start:
        first = _edge(timing.start, today, today, 0)
        if timing.until and not timing.start.year and timing.start.month and timing.until.month:
            # "From 1 to 20 March", said on the 10th, is already under way.
            last = _edge(timing.until, today, today, 1)
            first = first if first <= last else today
    begins = now
    if timing.start_time:
        seconds = _start_seconds(timing, timing.start_time)
        begins = _at(first, seconds, now, timing.start_time.fold) if timing.start else _coming(seconds, now)
        limits["start"] = begins.isoformat()
    elif timing.start and timing.is_interval and not (timing.window or timing.minutes):
        if first > today:
            raise Unsure('At what time does it begin? Say, for example, "starting tomorrow at 8am".')
    elif timing.start or (
        (fields.get("every") or 1) > 1 and not timing.days and fields["unit"] in (Unit.MONTH, Unit.YEAR)
    ):
        limits["start"] = first.isoformat()
    if timing.until:
        last = _edge(timing.until, today, max(first, today), 1)
        ends = timing.until_time and _at(last, candidates(timing.until_time)[0], now, timing.until_time.fold)
        limits["until"] = (ends or last).isoformat()
    elif timing.until_time:
        if not timing.is_interval or timing.days or timing.repeats:
            raise Unsure('Give both ends of the daily hours, as in "from 9 to 5".')
        local = begins.astimezone(now.tzinfo)
        limits["until"] = min(_coming(one, local) for one in candidates(timing.until_time)).isoformat()
    return limits | _exception_fields(timing, fields, today)


def _start_seconds(timing: Timing, clock: Clock) -> int:
    options = candidates(clock)
    if clock.hour == 7 and len(options) > 1:
        raise Unsure("Is that 7am or 7pm?", *(timing.but(start_time=exactly(one)) for one in options))
    return options[0]


def _edge(day: Day, today: date, since: date, end: int) -> date:
    """The first (0) or last (1) day of what may be a whole week or month."""
    if day.weekdays or day.day or day.nth or day.shift:
        return find_day(day, today, since)
    return period_of(find_day(day, today, since.replace(day=1)), day.within or Unit.MONTH)[end]


def _exception_fields(timing: Timing, fields: Fields, today: date) -> Fields:
    changed: Fields = {"exceptions": []}
    for first, last in timing.excepted:
        if _are_weekdays((first,)) or first == Day(month=first.month):
            name, all_values = (
                ("weekdays", _names([*ALL_WEEK])) if first.weekdays else ("months", [*range(1, 13)])
            )
            dropped = {*_names([*first.weekdays]), first.month}
            if first != last or fields.keys() & {"cron", "rrule"} or (first.weekdays and fields.get("nth")):
                raise Unsure(
                    "That exception cannot be added to this schedule. Name the days that it runs on."
                )
            changed[name] = [
                one for one in changed.get(name) or fields.get(name) or all_values if one not in dropped
            ]
            if not changed[name]:
                raise InvalidInput("It would never fire: the exception leaves no day.")
        else:
            changed["exceptions"] += _exceptions(first, last, today)
    return changed


def _exceptions(first: Day, last: Day, today: date) -> Iterator[object]:
    open_month = not first.month and first.later is None and not first.shift and first == last
    if open_month and first.nth and len(first.weekdays) == 1 and first.within in (None, Unit.MONTH):
        yield f"{first.nth}{WEEKDAYS[first.weekdays[0]]}"
    elif open_month and first.day and first.repeats:
        yield first.day
    elif (
        first.month
        and first.day > 0
        and not first.year
        and not first.shift
        and (first.repeats or (first == last and (first.month, first.day) in YEARLY_HOLIDAYS))
    ):
        yield _yearly(first, last)
    elif first.repeats:
        raise Unsure("That exception cannot be added to this schedule. Name its dates.")
    else:
        begins, ends = find_day(first, today), find_day(last, today)
        if begins > ends:
            begins, ends = (today, ends) if first.month else (begins, find_day(last, today, begins))
        yield f"{begins}/{ends}"


def _end_after(length: Length, rule: Rule, now: datetime, counts_from_now: bool) -> datetime:
    first = next_fire(rule, now) or now
    if length.unit.seconds:
        if not rule.step:
            raise Unsure("The schedule would end before it repeats. Is that how long the task takes?")
        began = whole_second(now) if counts_from_now and rule.is_timer else first.astimezone(UTC)
        return began + timedelta(seconds=length.seconds)
    if length.amount % 1:
        raise Unsure("Say how long it goes on in whole days or weeks.")
    return instant(_shifted(first.date(), (length,)), first.time(), rule.tzinfo) - ONE_SECOND
