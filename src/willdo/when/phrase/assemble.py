"""What was said, settled into a rule's JSON for the one validator."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from willdo.core.errors import InvalidInput
from willdo.when.days import ONE_DAY
from willdo.when.firing import next_fire
from willdo.when.parts import DEFAULT_TIME, WEEKDAYS, clock_text
from willdo.when.phrase.halves import settle_times
from willdo.when.phrase.patterns import DAILY, day_fields
from willdo.when.phrase.placing import place
from willdo.when.phrase.recurring import recurring_fields
from willdo.when.phrase.said import DAY_SLOTS, Clash, Days, Said, Unsure
from willdo.when.rule import Rule
from willdo.when.validate import read_rule
from willdo.when.zones import instant, whole_second

PASSED = "That time has already passed. Choose a later one."
ONCE = {"on", "during", "clocks", "parts", "hint", "delay", "lead", "zone", "past", "total"}
COUNTED = {"weekdays", "only_weekdays", "nth_weekdays", "days", "nth", "within", "months", "weeks", "shift"}


def assemble(wholes: list[Said], now: datetime) -> Rule:
    """`now` is in the rule's zone. Raises Unsure, or InvalidInput for what is clear and impossible."""
    for said in wholes:
        if said.doubt:
            raise Unsure(said.doubt)
        if said.past:
            raise InvalidInput(PASSED)
    said = wholes[0]
    spans_days = said.consecutive or said.seasons or (said.until and said.until.days)
    if spans_days and said.has_time and not said.slots & (DAY_SLOTS | {"repeats"}):
        said |= Said(repeats=True, stride=DAILY)
    if said.repeats or (said.minutes and said.slots & {"window", "until", "total"}):
        return read_rule(recurring_fields(said, now), now=now, zone=_zone(now))
    moments = [moment - timedelta(seconds=said.lead) for said in wholes for moment in _once(said, now)]
    if min(moments) <= now < max(moments):
        raise InvalidInput(PASSED)
    return read_rule({"at": [moment.isoformat() for moment in moments]}, now=now, zone=_zone(now))


def _once(said: Said, now: datetime) -> list[datetime]:
    if said.slots - ONCE - COUNTED or said.total > max(len(said.clocks), 1):
        raise Clash("It does not say how often. Add something like “every day”, or give one time.")
    if said.delay:
        if said.slots - {"delay", "total", "zone", "on"} or said.on not in ((), (Days.on(now.date()),)):
            raise Clash("It gives both a delay and a time. Keep one of them.")
        return [whole_second(now) + timedelta(seconds=said.delay)]
    if said.lead and not said.clocks:
        raise Unsure("It does not say before what time. Give the time of the reminder itself.")
    times = settle_times(said) or [DEFAULT_TIME]
    if said.slots & COUNTED:
        return _counted(said, times, now)
    if said.on:
        return [moment for days in _days(said, now) for moment in _on(days, times, said, now)]
    if not said.has_time or said.during:
        raise Unsure("It names no day or time to fire. Add one, such as “Monday at 9am”.")
    return [_next_showing(clock, now) for clock in times]


def _days(said: Said, now: datetime) -> list[Days]:
    """The days named, each put inside the week or month if one was named too."""
    if not said.during:
        if len(said.on) > 1 and not any(days.first or days.month for days in said.on):
            raise Unsure("Those days could mean once or again and again. Say “every”, or give the dates.")
        placed = {place(days, now.date()) for days in said.on}
        return list(said.on[:1] if len(placed) == 1 else said.on)
    first, last = place(said.during, now.date())
    found = [place(days, first)[0] for days in said.on]
    if not all(first <= day <= last for day in found):
        raise Clash("It names days that do not go together. Give one date.")
    return [Days.on(day) for day in found]


def _on(days: Days, times: list[time], said: Said, now: datetime) -> list[datetime]:
    day = place(days, now.date())[0]
    if not days.first and not days.year and not days.offset and day == now.date():
        if _at(day, times[-1], days, said, now) <= now:
            day = place(days, day + ONE_DAY)[0]
        elif not days.day:
            raise Unsure(f"Today is {WEEKDAYS[day.weekday()].title()}. Say “today”, or give a date.")
    return [_at(day, clock, days, said, now) for clock in times]


def _at(day: date, clock: time, days: Days, said: Said, now: datetime) -> datetime:
    """A night runs on into the next date: "tonight at 1" and "midnight tonight" are still to come."""
    is_today = day == now.date() and bool(days.first)
    at_night = "night" in said.parts and clock < time(6)
    if at_night and is_today and now.time() < clock:
        return instant(day, clock, _zone(now))
    late = at_night or (is_today and clock == time())
    found = instant(day + ONE_DAY * late, clock, _zone(now))
    bare = len(said.clocks) == 1 and not said.clocks[0].exact and not said.parts
    if is_today and bare and found <= now < found + timedelta(hours=12) and clock.hour < 12:
        raise Unsure(f"{clock_text(clock)} has passed today. Add pm if you mean the evening.")
    return found


def _counted(said: Said, times: list[time], now: datetime) -> list[datetime]:
    """One of a pattern's days, such as the first Monday of March, is that pattern's first fire."""
    fields = day_fields(said)
    if not fields.keys() & {"weekdays", "nth_weekdays", "days", "nth"}:
        raise Unsure("It is not clear which day is meant. Give a date, or say “every”.")
    if said.during:
        first, last = place(said.during, now.date())
        fields |= {"start": first + timedelta(days=said.shift), "until": last + timedelta(days=said.shift)}
    picks = max(len(said.nth), len(said.nth_weekdays), 0 if said.only_weekdays else len(said.days), 1)
    if (said.weekdays or said.on) and "weekdays" in fields and not said.nth and not said.weeks:
        raise Clash("It is not clear whether it repeats. Give a date, or say “every”.")
    rule = read_rule(fields | {"times": [*map(clock_text, times)]}, now=now, zone=_zone(now))
    moments = [now]
    while len(moments) <= picks * len(times) and (fire := next_fire(rule, moments[-1])):
        moments.append(fire.astimezone(UTC))
    return moments[1:]


def _next_showing(clock: time, now: datetime) -> datetime:
    today = instant(now.date(), clock, _zone(now))
    return today if today > now else instant(now.date() + ONE_DAY, clock, _zone(now))


def _zone(now: datetime) -> tzinfo:
    return now.tzinfo or UTC
