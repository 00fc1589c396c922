"""The step between a zone's wall clock and an instant."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

LAST_SECOND = time(23, 59, 59)


def instant(day: date, clock: time, zone: tzinfo) -> datetime:
    """In UTC. A skipped time moves forward by the gap, and a repeated time is its first occurrence."""
    return datetime.combine(day, clock, zone).astimezone(UTC)


def day_start(day: date, zone: tzinfo) -> datetime:
    return instant(day, time(), zone)


def day_end(day: date, zone: tzinfo) -> datetime:
    return day_start(day + timedelta(days=1), zone) - timedelta(seconds=1)


def whole_second(moment: datetime) -> datetime:
    """In UTC and rounded up, so that a timer never rings early."""
    return (moment.astimezone(UTC) + timedelta(microseconds=999_999)).replace(microsecond=0)
