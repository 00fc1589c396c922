"""Time zones by name, as people type them."""

from difflib import get_close_matches
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from willdo.core.errors import InvalidInput


@lru_cache(maxsize=64)
def find_zone(name: str | None) -> ZoneInfo:
    """The named zone in any letter case, or the machine's."""
    if not name:
        from tzlocal import get_localzone_name

        name = get_localzone_name() or "UTC"
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    typed = name.strip().replace(" ", "_").lower()[:100]
    if typed in known:
        return ZoneInfo(known[typed])
    near = [zone for zone in known if zone.endswith(f"/{typed}")] or get_close_matches(typed, known, n=1)
    example = known[near[0]] if near else "Europe/Berlin"
    raise InvalidInput(f"{name[:100]!r} is not a time zone. Use an IANA name, such as {example}.")
