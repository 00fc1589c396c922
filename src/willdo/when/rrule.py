"""RRULE text (RFC 5545) into a rule's fields. What a rule cannot hold is rejected."""

import re
from datetime import datetime
from typing import Any

from willdo.core.errors import InvalidInput

PLAIN_PARTS = {
    "FREQ": "unit",
    "INTERVAL": "every",
    "COUNT": "count",
    "UNTIL": "until",
    "BYMONTH": "months",
    "BYMONTHDAY": "days",
    "BYWEEKNO": "weeks",
    "BYSETPOS": "nth",
}
OTHER_PARTS = ("BYDAY", "BYYEARDAY", "BYHOUR", "BYMINUTE", "BYSECOND", "WKST")
STEPS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
MAX_LENGTH = 2000


def rrule_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Replace `rrule` by the fields that it stands for. DTSTART and EXDATE lines may come with it."""
    others = {name: value for name, value in given.items() if name != "rrule"}
    try:
        parts, found = _read_lines(str(given["rrule"]))
        found |= {PLAIN_PARTS[name]: value for name, value in parts.items() if name in PLAIN_PARTS}
        found |= _day_fields(parts)
        if "times" not in others or parts.keys() & {"BYHOUR", "BYMINUTE"}:
            found |= _time_fields(parts, str(found.get("start") or others.get("start", "")))
    except ValueError as error:
        raise InvalidInput(f"The RRULE cannot be used: {str(error)[:120]}.") from error
    if twice := (others.keys() & found.keys()) - {"zone"}:
        raise InvalidInput(f"`{min(twice)}` is given both in the RRULE and beside it. Leave one out.")
    if "nth" in found and (len(found.get("times", ())) > 1 or parts["FREQ"] in (*STEPS, "DAILY")):
        raise InvalidInput("BYSETPOS can pick among days, not among times. List the times that you want.")
    return others | found


def _read_lines(text: str) -> tuple[dict[str, str], dict[str, Any]]:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is over {MAX_LENGTH} characters")
    parts: dict[str, str] = {}
    found: dict[str, Any] = {}
    for line in text.split():
        head, _, value = line.upper().rpartition(":")
        if head.startswith("DTSTART"):
            zone = re.search(r"(?i)TZID=([^;:]+)", line)
            found["start"] = value
            found |= {"zone": zone[1]} if zone else {"zone": "UTC"} if value.endswith("Z") else {}
        elif head.startswith("EXDATE"):
            days = [datetime.fromisoformat(day).date().isoformat() for day in value.split(",")]
            found["exceptions"] = found.get("exceptions", []) + days
        elif head in ("", "RRULE") and not parts:
            parts = _read_parts(value)
        else:
            raise ValueError(f"{line!r} is not supported; give one RRULE, with DTSTART and EXDATE if needed")
    if "FREQ" not in parts:
        raise ValueError("it needs FREQ, as in FREQ=WEEKLY;BYDAY=MO")
    return parts, found


def _read_parts(line: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in line.strip(";").split(";"):
        name, _, value = part.partition("=")
        if name in parts or not value or name not in (*PLAIN_PARTS, *OTHER_PARTS):
            raise ValueError(f"{part!r} is unknown, empty or repeated")
        parts[name] = value
    return parts


def _day_fields(parts: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    by_day = parts.get("BYDAY", "")
    if by_day:
        found["nth_weekdays" if re.search(r"\d", by_day) else "weekdays"] = by_day
    strides_weeks = parts["FREQ"] == "WEEKLY" and parts.get("INTERVAL", "1") != "1"
    if parts.get("WKST", "MO") != "MO" and (strides_weeks or parts.keys() & {"BYWEEKNO", "BYSETPOS"}):
        raise ValueError("weeks start on Monday here, so leave WKST out")
    if parts["FREQ"] == "YEARLY" and "BYMONTHDAY" in parts and "BYMONTH" not in parts:
        found["months"] = list(range(1, 13))
    if "BYYEARDAY" in parts:
        if parts.keys() & {"BYDAY", "BYMONTH", "BYMONTHDAY", "BYWEEKNO", "BYSETPOS"}:
            raise ValueError("BYYEARDAY cannot be combined with other days")
        found |= {"nth": parts["BYYEARDAY"], "within": "year"}
    if "BYSETPOS" in parts and not parts.keys() & {"BYDAY", "BYMONTHDAY"}:
        raise ValueError("BYSETPOS needs BYDAY or BYMONTHDAY")
    if "BYSETPOS" in parts and parts["FREQ"] == "YEARLY":
        found["within"] = "year"
    return found


def _time_fields(parts: dict[str, str], start: str) -> dict[str, Any]:
    """Hours and minutes that are not given come from DTSTART, or else are 09:00."""
    first = datetime.fromisoformat(start if len(start) > 10 else "2000-01-01T09:00")
    step = STEPS.get(parts["FREQ"], 0)
    if step and not parts.keys() & {"BYHOUR", "BYMINUTE", "BYSECOND"}:
        return {}
    every = int(parts.get("INTERVAL", 1)) if step else 1
    if step == 1 or every < 1 or (60 if step == 60 else 1) % every:
        raise ValueError("with this INTERVAL, list the times with FREQ=DAILY, BYHOUR and BYMINUTE")
    minutes = range(first.minute % every, 60, every) if step == 60 else [first.minute]
    times = [
        f"{hour:02}:{minute:02}:{second:02}"
        for hour in _numbers(parts, "BYHOUR", 24) or (range(24) if step else [first.hour])
        for minute in _numbers(parts, "BYMINUTE", 60) or minutes
        if step != 60 or minute in minutes
        for second in _numbers(parts, "BYSECOND", 60) or [first.second]
    ]
    if not times:
        raise ValueError("no minute fits both INTERVAL and BYMINUTE")
    return {"times": times} | ({"unit": "day", "every": 1} if step else {})


def _numbers(parts: dict[str, str], name: str, limit: int) -> list[int]:
    numbers = {int(number) for number in parts[name].split(",")} if name in parts else set()
    if not numbers <= set(range(limit)):
        raise ValueError(f"{name} takes numbers from 0 to {limit - 1}")
    return sorted(numbers)
