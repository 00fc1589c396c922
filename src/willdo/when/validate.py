"""The one validator, for rules from the parser, a model or the form."""

from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import datetime, timedelta, tzinfo
from typing import Any

from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput
from willdo.when.days import HORIZON, HORIZON_YEARS
from willdo.when.firing import ONE_SECOND, daily_slots, fires, next_fire
from willdo.when.parts import DAY_SECONDS, DEFAULT_TIME, LONGEST_MONTH, MONTHS, Unit
from willdo.when.rrule import rrule_fields
from willdo.when.rule import Rule
from willdo.when.values import MAX_ITEMS, read_field, read_fields, whole
from willdo.when.zones import day_start, whole_second

MAX_COUNT = 10_000
UNITS: list[Unit | None] = list(Unit)
CLASHES = {
    "at": [field.name for field in fields(Rule) if field.name not in ("zone", "at")],
    "cron": [f.name for f in fields(Rule) if f.name not in ("zone", "cron", "start", "until", "exceptions")],
    "nth_weekdays": ["weekdays", "days", "dates", "nth"],
    "dates": ["days", "months", "nth", "shift"],
    "weeks": ["nth", "nth_weekdays"],
    "times": ["window", "minutes"],
}


def read_rule(data: Mapping[str, Any], *, now: datetime, zone: str | tzinfo) -> Rule:
    """Check a rule's JSON and settle what it leaves open. `zone` is used unless the rule names its own.

    The result no longer depends on `now`: a count has become an end, and a stride or timer has a start.
    """
    if not isinstance(data, Mapping):
        raise InvalidInput('A rule is a JSON object, such as {"weekdays": ["mon"], "times": ["09:00"]}.')
    given = {name: value for name, value in data.items() if value not in (None, "", [], ())}
    if from_rrule := "rrule" in given:
        given = rrule_fields(given, str(zone))
    extra_dates = given.pop("extra_dates", ()) if from_rrule else ()
    own_zone = find_zone(str(given.pop("zone", zone)))
    count = given.pop("count", None)
    values = read_fields(given, own_zone)
    by_month = values.get("within", values.get("unit", Unit.MONTH)) is Unit.MONTH
    if "nth" in values and by_month and not values.keys() & {"weekdays", "days"}:
        values["days"] = values.pop("nth")
        values.pop("within", None)
    _check_combination(values)
    rule = _with_start(_with_defaults(Rule(str(own_zone), **values), now), now)
    _check_values(rule)
    if count is not None:
        # RRULE counts from its start, with the excepted days; a person counts the fires from now.
        since = rule.start - ONE_SECOND if from_rrule and rule.start else now
        counted = replace(rule, exceptions=()) if from_rrule else rule
        rule = replace(rule, until=_ending_after(count, counted, since).until)
    if extra_dates:
        rule = _with_extra_dates(rule, extra_dates, now)
    if next_fire(rule, now) is None:
        raise InvalidInput(_why_never(rule, now))
    return rule


def _check_combination(values: dict[str, Any]) -> None:
    if not values.keys() - {"start", "until", "exceptions"}:
        raise InvalidInput("The rule says no time. Give `at` for once, or `every` and `unit` to repeat.")
    for name, others in CLASHES.items():
        if name in values and (clash := next((other for other in others if values.get(other)), None)):
            raise InvalidInput(f"`{name}` cannot be combined with `{clash}`. Leave one of them out.")
    unit = values.get("unit")
    timed = bool(unit and unit.seconds)
    counted = "nth" in values or "nth_weekdays" in values
    problems = {
        "`every` needs a `unit`, such as minute or week.": "every" in values and not unit,
        "For quarters, use `within`, or every 3 months.": unit is Unit.QUARTER,
        "`times` needs a unit of a day or longer. Use `window` to limit an interval.": (
            timed and "times" in values
        ),
        "`window` needs a unit of hour, minute or second.": "window" in values and not timed,
        "`minutes` needs the unit hour.": "minutes" in values and unit is not Unit.HOUR,
        "`within` says where `nth` is counted, so give `nth` too.": "within" in values and not counted,
        "`shift` moves the days picked by `days` or `nth`, so give one of them too.": (
            bool(values.get("shift")) and not (counted or "days" in values)
        ),
        "`within` takes week, month, quarter or year.": values.get("within") in UNITS[:4],
        "A yearly rule with `days` needs `months`.": (
            unit is Unit.YEAR and "days" in values and "months" not in values
        ),
    }
    for reason, found in problems.items():
        if found:
            raise InvalidInput(reason)


def _with_defaults(rule: Rule, now: datetime) -> Rule:
    if rule.at or rule.cron:
        return rule
    unit = rule.unit or _natural_unit(rule)
    rule = replace(rule, unit=unit, times=rule.times or (() if unit.seconds else (DEFAULT_TIME,)))
    if (rule.nth or rule.nth_weekdays) and not rule.within:
        own_period = (unit is Unit.WEEK and rule.nth) or (unit is Unit.YEAR and not rule.months)
        rule = replace(rule, within=unit if own_period else Unit.MONTH)
    if rule.picks_days:
        return rule
    first = (rule.start or now).astimezone(rule.tzinfo)
    if unit is Unit.WEEK or (rule.weeks and unit is Unit.YEAR):
        return replace(rule, weekdays=(first.weekday(),))
    if unit is Unit.YEAR:
        return replace(rule, days=(first.day,), months=rule.months or (first.month,))
    return replace(rule, days=(first.day,)) if unit is Unit.MONTH else rule


def _natural_unit(rule: Rule) -> Unit:
    if rule.dates:
        return Unit.YEAR
    if rule.days or rule.nth or rule.nth_weekdays:
        return Unit.MONTH
    return Unit.WEEK if rule.weekdays else Unit.DAY


def _with_start(rule: Rule, now: datetime) -> Rule:
    if rule.start:
        return rule
    if rule.is_timer:
        return replace(rule, start=whole_second(now) + timedelta(seconds=rule.step))
    if rule.every > 1 and not rule.step:
        first = next_fire(replace(rule, every=1), now) or now
        return replace(rule, start=day_start(first.date(), rule.tzinfo))
    return rule


def _check_values(rule: Rule) -> None:
    if rule.cron:
        _check_cron(rule.cron)
    if rule.step and not rule.is_timer and (rule.step > DAY_SECONDS or not daily_slots(rule)):
        raise InvalidInput("The interval does not fit in its daily window. Shorten it, or widen the window.")
    picked_in = Unit.YEAR if rule.dates else rule.within
    if picked_in and rule.every > 1 and not rule.step and UNITS.index(rule.unit) < UNITS.index(picked_in):
        raise InvalidInput(
            f"Days picked in each {picked_in} cannot repeat by the {rule.unit}. Change `unit`."
        )
    if rule.nth_weekdays and rule.months and rule.within is not Unit.MONTH:
        raise InvalidInput("With `months`, `nth_weekdays` are counted within the month. Leave `within` out.")
    if rule.days and rule.months:
        day, month = min(map(abs, rule.days)), max(rule.months, key=lambda month: LONGEST_MONTH[month - 1])
        if day > LONGEST_MONTH[month - 1]:
            raise InvalidInput(f"{MONTHS[month - 1].title()} has no day {day}. Choose a day that exists.")


def _check_cron(cron: str) -> None:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(cron, datetime.fromisoformat("2000-01-01"))
    except CronSimError as error:
        raise InvalidInput(f"The cron line {cron!r} can never fire: {str(error).lower()}.") from error


def _ending_after(count: object, rule: Rule, since: datetime) -> Rule:
    wanted = read_field("count", count, whole(1, MAX_COUNT), f"a whole number from 1 to {MAX_COUNT}")
    if rule.at:
        if wanted != len(rule.at):
            raise InvalidInput(
                "`count` needs a rule that repeats. Use `start`, `every` and `unit`, not `at`."
            )
        return rule
    last = None
    for _ in range(wanted):
        if not (fire := next_fire(rule, last or since)):
            break
        if (last := whole_second(fire)) > since + HORIZON:
            raise InvalidInput(f"{wanted} times would take over {HORIZON_YEARS} years. Leave `count` out.")
    return replace(rule, until=last or rule.until)


def _with_extra_dates(rule: Rule, extra: list[str], now: datetime) -> Rule:
    """A rule cannot both repeat and hold single dates, so all of its fires become single dates."""
    if not rule.until or len(listed := fires(rule, now, MAX_ITEMS)) == MAX_ITEMS:
        raise InvalidInput(
            "RDATE needs an RRULE that ends. Add COUNT or UNTIL, or schedule those dates apart."
        )
    clock = (rule.times or (DEFAULT_TIME,))[0]
    moments = [fire.isoformat() for fire in listed] + [
        one if "T" in one else f"{one}T{clock}" for one in extra
    ]
    return Rule(rule.zone, **read_fields({"at": moments}, rule.tzinfo))


def _why_never(rule: Rule, now: datetime) -> str:
    if rule.start and rule.until and rule.until < rule.start and rule.until > now:
        return "It would end before it first fires. Choose a later end."
    end = rule.at[-1] if rule.at else rule.until
    if end and end <= now:
        return f"{end.astimezone(rule.tzinfo):%Y-%m-%d %H:%M} has already passed. Choose a later time."
    if rule.until:
        return "It would never fire before its end. Choose a later end, or other days."
    return f"It would never fire: no day in the next {HORIZON_YEARS} years fits. Choose other days."
