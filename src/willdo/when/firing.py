"""Fire times. Each is found from the time asked about, so a rule's age costs nothing."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from willdo.when.days import HORIZON, ONE_DAY, firing_days, is_excepted
from willdo.when.parts import DAY_SECONDS, seconds_of
from willdo.when.rule import Rule
from willdo.when.zones import LAST_SECOND, day_end, day_start

ONE_SECOND = timedelta(seconds=1)


def next_fire(rule: Rule, after: datetime) -> datetime | None:
    """The first fire strictly after an aware time, in the rule's zone; None once the rule has ended."""
    after = after.astimezone(UTC)
    if rule.start:
        after = max(after, rule.start - ONE_SECOND)
    limit = min(rule.until or after + HORIZON, after + HORIZON)
    if rule.at:
        found = next((moment for moment in rule.at if moment > after), None)
        return found and found.astimezone(rule.tzinfo)
    search = _next_by_cron if rule.cron else _next_by_timer if rule.is_timer else _next_by_clock
    found = search(rule, after, limit)
    return found.astimezone(rule.tzinfo) if found and found <= limit else None


def fires(rule: Rule, after: datetime, count: int) -> list[datetime]:
    """The next `count` fires, or fewer if the rule ends."""
    found: list[datetime] = []
    while len(found) < count and (fire := next_fire(rule, found[-1] if found else after)):
        found.append(fire)
    return found


def daily_slots(rule: Rule) -> Sequence[int]:
    """A day's fires as wall-clock seconds from its midnight, in order. A window may run into the next day."""
    if not rule.step:
        return [seconds_of(clock) for clock in rule.times]
    opens, closes = map(seconds_of, rule.window or (time(), LAST_SECOND))
    if closes <= opens:
        closes += DAY_SECONDS - (closes == opens)
    if not rule.minutes:
        return range(opens, closes + 1, rule.step)
    hours = range(opens - opens % 3600, closes + 1, rule.step)
    return [
        slot for hour in hours for minute in rule.minutes if opens <= (slot := hour + minute * 60) <= closes
    ]


def _next_by_clock(rule: Rule, after: datetime, limit: datetime) -> datetime | None:
    zone, slots = rule.tzinfo, daily_slots(rule)
    # A late window or a skipped hour can carry a day's fires into the next day, and past that day's first.
    for day in firing_days(rule, after.astimezone(zone).date() - ONE_DAY, limit.date() + ONE_DAY):
        if found := list(_first_slots(day, slots, zone, after)):
            if min(found).astimezone(zone).date() > day:
                for following in firing_days(rule, day + ONE_DAY, day + ONE_DAY):
                    found.extend(_first_slots(following, slots, zone, after))
            return min(found)
    return None


def _first_slots(day: date, slots: Sequence[int], zone: tzinfo, after: datetime) -> Iterator[datetime]:
    """The first fire on each side of the day's clock change. Only within a side are slots in time order."""
    midnight = datetime.combine(day, time(), zone)

    def wall(slot: int) -> datetime:
        return midnight + timedelta(seconds=slot)

    change = bisect_left(slots, True, key=lambda slot: wall(slot).utcoffset() != wall(slots[0]).utcoffset())
    for side in (slots[:change], slots[change:]):
        index = bisect_right(side, after, key=lambda slot: wall(slot).astimezone(UTC))
        if index < len(side):
            yield wall(side[index]).astimezone(UTC)


def _next_by_timer(rule: Rule, after: datetime, limit: datetime) -> datetime | None:
    assert rule.start
    zone, step = rule.tzinfo, timedelta(seconds=rule.step)
    for day in firing_days(rule, after.astimezone(zone).date(), limit.date() + ONE_DAY):
        since = max(after, day_start(day, zone) - ONE_SECOND)
        tick = rule.start + ((since - rule.start) // step + 1) * step
        if tick <= day_end(day, zone):
            return tick
    return None


def _next_by_cron(rule: Rule, after: datetime, limit: datetime) -> datetime | None:
    from cronsim import CronSim

    assert rule.cron
    ticks = CronSim(rule.cron, after.astimezone(rule.tzinfo))
    while (tick := next(ticks, None)) and tick <= limit:
        if is_excepted(rule, tick.date()):
            ticks = CronSim(rule.cron, day_end(tick.date(), rule.tzinfo).astimezone(rule.tzinfo))
        elif tick > after:
            return tick.astimezone(UTC)
    return None
