"""Zones by name, and the step between a wall clock and an instant."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from willdo.core.errors import InvalidInput

LAST_SECOND = time(23, 59, 59)


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo:
    """An IANA name in any letter case, or a fixed offset such as UTC+5:30. `str` of it is its stored name."""
    if fixed := re.fullmatch(r"(?:UTC|GMT)(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?", name.upper()):
        offset = timedelta(hours=int(fixed[2] or 0), minutes=int(fixed[3] or 0))
        return timezone(-offset if fixed[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        if spelled := zone_names().get(name.lower()):
            return ZoneInfo(spelled)
    raise InvalidInput(f"{name[:60]!r} is not a time zone. Use a name such as Europe/Berlin, or UTC+2.")


@cache
def zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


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
