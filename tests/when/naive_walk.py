"""Fire times the slow and obvious way: look at every day, and at every time of it."""

import calendar
from datetime import UTC, datetime, time, timedelta
from itertools import count

DAY = timedelta(days=1)


def walk(rule, after, days):
    """Every fire in so many days after a time, in UTC."""
    end = after + timedelta(days=days)
    if rule.at:
        found = rule.at
    elif rule.is_timer:
        step = timedelta(**{f"{rule.unit}s": rule.every})
        ticks = (rule.start + step * n for n in range((end - rule.start) // step + 1))
        found = [tick for tick in ticks if _fires_on(rule, tick.astimezone(rule.tzinfo).date())]
    else:
        dates = (after.date() + DAY * n for n in range(-3, days + 3))
        found = {moment for day in dates if _fires_on(rule, day) for moment in _moments(rule, day)}
    return sorted(t for t in found if after < t <= min(end, rule.until or end) and t >= (rule.start or after))


def _moments(rule, day):
    if rule.times:
        walls = [datetime.combine(day, clock) for clock in rule.times]
    else:
        opens, closes = (datetime.combine(day, clock) for clock in rule.window or (time(0), time(0)))
        if closes <= opens:
            closes += DAY - timedelta(seconds=closes == opens)
        step = timedelta(**{f"{rule.unit}s": rule.every})
        first = opens.replace(minute=0) if rule.minutes else opens
        grid = [first + step * n for n in range((closes - first) // step + 1)]
        walls = [wall + timedelta(minutes=minute) for wall in grid for minute in rule.minutes or [0]]
        walls = [wall for wall in walls if opens <= wall <= closes]
    return [wall.replace(tzinfo=rule.tzinfo).astimezone(UTC) for wall in walls]


def _fires_on(rule, day):
    picked = day - DAY * rule.shift
    return _is_picked(rule, picked) and _is_on_stride(rule, picked) and not _is_excepted(rule, day)


def _is_on_stride(rule, day):
    if rule.every == 1 or rule.step:
        return True
    for n in count(-2):
        first = rule.start.date() + DAY * (n - rule.shift)
        if _is_picked(rule, first) and max(_moments(rule, first + DAY * rule.shift)) >= rule.start:
            break
    distance = {
        "day": (day - first).days,
        "week": ((day - DAY * day.weekday()) - (first - DAY * first.weekday())).days // 7,
        "month": (day.year - first.year) * 12 + day.month - first.month,
        "year": day.year - first.year,
    }
    return distance[rule.unit] % rule.every == 0


def _is_picked(rule, day):
    if not _matches(rule, day):
        return False
    if rule.nth_weekdays:
        ranks = _ranks(day, rule.within, lambda other: other.weekday() == day.weekday())
        return any((rank, day.weekday()) in rule.nth_weekdays for rank in ranks)
    return not rule.nth or bool(_ranks(day, rule.within, lambda other: _matches(rule, other)) & set(rule.nth))


def _matches(rule, day):
    return (
        day.weekday() in (rule.weekdays or range(7))
        and day.month in (rule.months or range(13))
        and day.isocalendar().week in (rule.weeks or range(54))
        and (not rule.days or bool(_month_days(day) & set(rule.days)))
        and (not rule.dates or any(_is_in(str(span), day) for span in rule.dates))
    )


def _ranks(day, within, counts):
    """The day's place among those that count in its period, from the front and from the back."""
    period = {
        "week": lambda other: other.isocalendar()[:2],
        "month": lambda other: other.month,
        "quarter": lambda other: (other.month - 1) // 3,
        "year": lambda other: other.year,
    }[within]
    ranks = set()
    for direction in (-1, 1):
        other, seen = day, 0
        while period(other) == period(day):
            seen += counts(other)
            other += DAY * direction
        ranks.add(-direction * seen)
    return ranks


def _month_days(day):
    return {day.day, day.day - calendar.monthrange(day.year, day.month)[1] - 1}


def _is_in(span, day):
    first, last = (span.split("/") * 2)[:2]
    text = day.isoformat()[-len(first) :]
    return first <= text <= last if first <= last else not last < text < first


def _is_excepted(rule, day):
    names = {str(number) for number in _month_days(day)}
    if any(str(exception)[-1].isalpha() for exception in rule.exceptions):
        ranks = _ranks(day, "month", lambda other: other.weekday() == day.weekday())
        names |= {f"{rank}{day:%a}".lower() for rank in ranks}
    written = [str(exception) for exception in rule.exceptions]
    return any(text in names or ("-" in text[1:] and _is_in(text, day)) for text in written)
