"""A rule as an RRULE, for calendars."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import product

from willdo.when.firing import daily_slots
from willdo.when.parts import ALL_WEEK, DAY_SECONDS, WEEKDAYS, Unit, clock_at
from willdo.when.rule import Rule

Parts = dict[str, Iterable[object]]


def to_rrule(rule: Rule) -> str | None:
    """The value of an RRULE line, whose DTSTART must be one of the rule's fires, in the rule's zone.

    None for one-offs and where one RRULE cannot say it; export the fire times then. That includes timers
    outside UTC, since calendars count hours on the wall clock.
    """
    if rule.at or rule.shift or rule.exceptions:
        return None
    parts = _cron_parts(rule.cron) if rule.cron else _timer_parts(rule) if rule.is_timer else _parts(rule)
    if parts is None:
        return None
    parts["UNTIL"] = [f"{rule.until:%Y%m%dT%H%M%SZ}"] if rule.until else []
    return ";".join(f"{name}={','.join(map(str, values))}" for name, values in parts.items() if values)


def _timer_parts(rule: Rule) -> Parts | None:
    if rule.picks_days or rule.months or rule.weeks or not rule.zone.startswith("UTC"):
        return None
    return {"FREQ": [f"{rule.unit}ly".upper()], "INTERVAL": [rule.every]}


def _parts(rule: Rule) -> Parts | None:
    unit, times = _frequency(rule), _time_parts(rule)
    if unit is None or times is None or (rule.nth and len(daily_slots(rule)) > 1):
        return None
    months, days = rule.months, rule.days
    if rule.dates:
        dates = {span.first for span in rule.dates if span.first == span.last}
        months, days = (tuple(sorted({date[part] for date in dates})) for part in (0, 1))
        if len(dates) != len(rule.dates) or dates != set(product(months, days)):
            return None
    weekdays = rule.weekdays or (ALL_WEEK if (rule.nth or rule.weeks) and not days else ())
    return {
        "FREQ": ["DAILY" if unit is Unit.DAY else f"{unit}ly".upper()],
        "INTERVAL": [rule.every] if rule.every > 1 and not rule.step else [],
        "BYMONTH": months,
        "BYWEEKNO": rule.weeks,
        "BYMONTHDAY": days,
        "BYDAY": [f"{nth}{_code(day)}" for nth, day in rule.nth_weekdays] or [*map(_code, weekdays)],
        "BYSETPOS": rule.nth,
        **times,
    }


def _frequency(rule: Rule) -> Unit | None:
    """RRULE has one FREQ where a rule has a stride and a period to count within, so they must agree."""
    needed = {rule.within} if rule.within else set()
    if rule.nth_weekdays and rule.within is Unit.MONTH and rule.months and rule.unit is Unit.YEAR:
        needed = {Unit.YEAR}
    if rule.weeks:
        needed.add(Unit.YEAR)
    if rule.unit and rule.every > 1 and not rule.step:
        needed.add(rule.unit)
    unit = min(needed, default=Unit.DAY if rule.step or rule.days or rule.dates else rule.unit)
    unsayable = (
        len(needed) > 1
        or unit is Unit.QUARTER
        or (unit is Unit.WEEK and (rule.days or rule.dates or rule.nth_weekdays or rule.nth))
        or (rule.nth_weekdays and rule.months and rule.within is Unit.YEAR)
    )
    if unit is Unit.DAY and not needed and (rule.days or rule.dates):
        return Unit.YEAR if rule.dates or rule.months else Unit.MONTH
    return None if unsayable else unit


def _time_parts(rule: Rule) -> Parts | None:
    slots = daily_slots(rule)
    clocks = {(clock.hour, clock.minute, clock.second) for clock in map(clock_at, slots)}
    hours, minutes, seconds = (sorted({clock[part] for clock in clocks}) for part in range(3))
    if slots[-1] >= DAY_SECONDS or len(clocks) != len(hours) * len(minutes) * len(seconds):
        return None
    return {"BYHOUR": hours, "BYMINUTE": minutes, "BYSECOND": seconds if any(seconds) else []}


def _cron_parts(cron: str) -> Parts | None:
    from cronsim import CronSim

    line = CronSim(cron, datetime.fromtimestamp(0, UTC))
    weekdays = {(day - 1) % 7 for day in line.weekdays if isinstance(day, int)}
    if not line.day_and or min(line.days) < 1 or any(isinstance(day, tuple) for day in line.weekdays):
        return None
    return {
        "FREQ": ["DAILY"],
        "BYMONTH": sorted(line.months) if len(line.months) < 12 else [],
        "BYMONTHDAY": sorted(line.days) if len(line.days) < 31 else [],
        "BYDAY": [*map(_code, sorted(weekdays))] if len(weekdays) < 7 else [],
        "BYHOUR": sorted(line.hours),
        "BYMINUTE": sorted(line.minutes),
    }


def _code(weekday: int) -> str:
    return WEEKDAYS[weekday][:2].upper()
