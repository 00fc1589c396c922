"""The fields that bound a repeat: its start, its end and the dates that it skips."""

from datetime import UTC, date, datetime, time, timedelta

from willdo.when.days import ONE_DAY, add_periods
from willdo.when.firing import ONE_SECOND, daily_slots, next_fire
from willdo.when.parts import DEFAULT_TIME, Span, Unit, seconds_of
from willdo.when.phrase.halves import first_after, settle
from willdo.when.phrase.patterns import Fields, is_seasonal
from willdo.when.phrase.placing import place, place_range
from willdo.when.phrase.said import DAY_SLOTS, Clash, Days, Length, Moment, Said, Unsure
from willdo.when.validate import read_rule
from willdo.when.zones import day_end, day_start, instant, whole_second

ALWAYS_YEARLY = {(12, 24), (12, 25), (12, 26), (12, 31), (1, 1)}
MAX_YEARS = 100


def bound_fields(said: Said, fields: Fields, now: datetime) -> Fields:
    is_timer = bool(said.interval) and not (
        fields.get("window") or fields.get("minutes") or "times" in fields
    )
    start, until = _stretch(said, is_timer, now)
    if said.start:
        if start and said.start.days:
            raise Clash("It gives two starts. Keep one of them.")
        start = _start(said, said.start, start or now, is_timer, now)
    elif is_timer and start:
        raise Unsure("It does not say at what time to begin. Add a range, as in “from 9am to 5pm”.")
    if said.until:
        if until and said.until.days:
            raise Clash("It gives two ends. Keep one of them.")
        until = _until(said, said.until, start or now, now)
    bounds: Fields = {"start": start and start.isoformat()}
    if said.lasting:
        if until:
            raise Clash("It gives two ends. Keep one of them.")
        until = _end_after(said.lasting, fields | bounds, start, now)
    bounds |= {"until": until and until.isoformat(), "count": said.total}
    return {name: value for name, value in bounds.items() if value}


def skipped_dates(said: Said, today: date) -> list[str]:
    """A date with no year is skipped once, unless it is a feast that everyone keeps each year."""
    found = []
    for opens, closes in said.skip_dates:
        feast = opens == closes and not opens.year and (opens.month, opens.day) in ALWAYS_YEARLY
        if opens.yearly or feast:
            found.append(str(Span((opens.month or closes.month, opens.day), (closes.month, closes.day))))
        elif opens == closes and opens == Days(day=opens.day) and not 0 < len(said.weekdays) < 3:
            found.append(str(opens.day))
        else:
            found.append(str(Span.between(*_range(opens, closes, today))))
    return found


def _range(opens: Days, closes: Days, today: date) -> tuple[date, date]:
    return place(opens, today) if opens == closes else place_range(opens, closes, today)


def _stretch(said: Said, is_timer: bool, now: datetime) -> tuple[datetime | None, datetime | None]:
    ranges = [] if is_seasonal(said) else list(said.seasons)
    ranges += [(said.during, said.during)] if said.during else []
    if not ranges:
        return None, None
    if len(ranges) > 1:
        raise Clash("It gives more than one stretch of days. Make a schedule for each.")
    opens, closes = ranges[0]
    if said.stride and said.stride.unit is Unit.MONTH and opens.day and not (opens.month or closes.month):
        raise Unsure("Say those days as “the 10th to the 15th of every month”.")
    first, last = _range(opens, closes, now.date())
    zone = now.tzinfo or UTC
    return (day_start(first, zone) if first > now.date() else None), day_end(last, zone)


def _start(said: Said, moment: Moment, since: datetime, is_timer: bool, now: datetime) -> datetime | None:
    zone = now.tzinfo or UTC
    if moment.delay:
        return whole_second(now) + timedelta(seconds=moment.delay)
    clock = settle(moment.clock) if moment.clock else None
    if moment.days:
        day = _first_day(moment.days, now.date())
        if not clock and is_timer and day == now.date():
            return None
        return instant(day, clock or (DEFAULT_TIME if is_timer else time()), zone)
    if not clock:
        return None
    if said.interval and said.slots & DAY_SLOTS - {"during"}:
        raise Unsure("It says when each day begins, but not when it ends. Say “from 9am to 5pm”.")
    today = instant(since.astimezone(zone).date(), clock, zone)
    if today < now and not said.during and said.until and not said.until.days:
        raise Unsure("That start has passed today. Say “every day from … to …”, or name the day.")
    return today if today > now or said.during else instant(now.date() + ONE_DAY, clock, zone)


def _first_day(days: Days, today: date) -> date:
    first = place(days, today)[0]
    if first == today and days.weekday is not None and not days.day:
        raise Unsure("That weekday is today. Say “today”, or give next week's date.")
    if days.day and days.month and not days.year and (first - today).days > 345:
        raise Unsure("That date has just gone by. Add the year.")
    return first


def _until(said: Said, moment: Moment, since: datetime, now: datetime) -> datetime:
    zone = now.tzinfo or UTC
    since = since.astimezone(zone)
    if moment.delay:
        return whole_second(now) + timedelta(seconds=moment.delay)
    if moment.days:
        bare_weekday = moment.days.weekday is not None and not moment.days.day
        day = place(moment.days, since.date() + ONE_DAY * (bare_weekday and bool(said.start)))[1]
        if bare_weekday and day == now.date():
            raise Unsure("That weekday is today. Say “today”, or give next week's date.")
        if not moment.clock or (moment.clock.vague and not said.interval):
            return day_end(day, zone)
        clock = settle(moment.clock)
        return instant(day + ONE_DAY * (clock == time() and day == now.date()), clock, zone)
    if not moment.clock or not said.interval or said.slots & DAY_SLOTS - {"during"}:
        raise Clash("It ends at a time of day, but does not say on which day or from what time.")
    clock = first_after(moment.clock, since.time())
    return instant(since.date() + ONE_DAY * (clock <= since.time()), clock, zone)


def _end_after(lasting: Length, fields: Fields, start: datetime | None, now: datetime) -> datetime:
    """Hours are counted from now and include their end. Days and longer are counted from the first fire."""
    zone = now.tzinfo or UTC
    rule = read_rule(fields, now=now, zone=zone)
    if lasting.unit.seconds:
        if not rule.step or lasting.seconds < rule.step:
            raise Clash("It would be over before it repeats. Say how long the schedule lasts, in days.")
        return (start or whole_second(now)) + timedelta(seconds=lasting.seconds)
    if lasting.size > MAX_YEARS * {Unit.YEAR: 1, Unit.MONTH: 12, Unit.WEEK: 52}.get(lasting.unit, 365):
        raise Unsure(f"It lasts over {MAX_YEARS} years. Leave the end out.")
    first = next_fire(rule, now) or now
    day = add_periods(first.date(), *lasting)
    opens_its_day = not rule.is_timer and not rule.cron and seconds_of(first.time()) == daily_slots(rule)[0]
    return day_end(day - ONE_DAY, zone) if opens_its_day else instant(day, first.time(), zone) - ONE_SECOND
