"""RRULE text (RFC 5545) into a rule's fields. What a rule cannot hold is rejected."""

import re
from datetime import date, datetime, tzinfo
from typing import Any

from willdo.core.clock import find_zone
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
PROPERTIES = "DTSTART|DTEND|DTSTAMP|DURATION|RRULE|EXRULE|EXDATE|RDATE"
REMARKS = "SUMMARY|DESCRIPTION|LOCATION|UID|STATUS|SEQUENCE|TRANSP|CREATED|LAST-MODIFIED"


def rrule_fields(given: dict[str, Any], zone: str) -> dict[str, Any]:
    """Replace `rrule`, which may be a whole event, by the fields that it stands for and by `extra_dates`."""
    others = {name: value for name, value in given.items() if name != "rrule"}
    try:
        parts, found = _read_event(str(given["rrule"]), str(given.get("zone", zone)))
        if not parts:
            return others | found
        found |= {PLAIN_PARTS[name]: value for name, value in parts.items() if name in PLAIN_PARTS}
        found |= _day_fields(parts)
        if "times" not in others or parts.keys() & {"BYHOUR", "BYMINUTE"}:
            found |= _time_fields(parts, str(found.get("start") or others.get("start", "")))
    except ValueError as error:
        raise InvalidInput(f"The RRULE cannot be used: {str(error)[:120]}.") from error
    if twice := (others.keys() & found.keys()) - {"zone"}:
        raise InvalidInput(f"`{min(twice)}` is given both in the RRULE and beside it. Leave one out.")
    if found.get("exceptions") and (len(found.get("times", ())) > 1 or parts["FREQ"] in STEPS):
        raise InvalidInput("EXDATE can skip a whole day, but not one of a day's times. Leave it out.")
    if "nth" in found and (len(found.get("times", ())) > 1 or parts["FREQ"] in (*STEPS, "DAILY")):
        raise InvalidInput("BYSETPOS can pick among days, not among times. List the times that you want.")
    return others | found


def summary_of(text: str) -> str:
    """What a pasted event is called, if it says."""
    try:
        return str(_event(text)[0].get("SUMMARY", "")).strip()
    except ValueError:
        return ""


def _read_event(text: str, zone: str) -> tuple[dict[str, str], dict[str, Any]]:
    """The RRULE's parts, and the fields that the event's other lines give."""
    event, line = _event(text)
    found: dict[str, Any] = {}
    start = event["DTSTART"].dt if "DTSTART" in event else None
    if isinstance(start, datetime) and start.tzinfo:
        zone = found["zone"] = find_zone(getattr(start.tzinfo, "key", None) or str(start.tzinfo)).key
    elif start and "TZID" in event["DTSTART"].params:
        zone = found["zone"] = find_zone(event["DTSTART"].params["TZID"]).key
    own = find_zone(zone)
    extra = [_local(moment, own) for moment, _ in event.rdates]
    if not line:
        if not start:
            raise ValueError("it needs DTSTART, or a rule such as FREQ=WEEKLY;BYDAY=MO")
        return {}, found | {
            "at": [one if "T" in one else f"{one}T09:00" for one in (_local(start, own), *extra)]
        }
    if "FREQ" not in (parts := _read_parts(line)):
        raise ValueError("it needs FREQ, as in FREQ=WEEKLY;BYDAY=MO")
    found |= {"start": start and _local(start, own), "extra_dates": extra}
    found["exceptions"] = [_local(moment, own)[:10] for moment in event.exdates]
    return parts, {name: value for name, value in found.items() if value}


def _event(text: str) -> tuple[Any, str]:
    """The one event, and its RRULE as it was written, since icalendar would drop a repeated part."""
    from icalendar import Component

    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is over {MAX_LENGTH} characters")
    # A chat box may have turned the line breaks into spaces.
    text = re.sub(rf"\s+(?=(?:{PROPERTIES}|BEGIN|END|{REMARKS})[:;]|FREQ=)", "\n", text.strip(), flags=re.I)
    text = re.sub(
        r"(?im)^(?=FREQ=|(?:INTERVAL|COUNT|UNTIL|WKST|BY\w+)=)", "RRULE:", re.sub(r"\r?\n[ \t]", "", text)
    )
    # A zone is known by its name. icalendar would keep a pasted definition for every later request.
    text = re.sub(r"(?is)BEGIN:VTIMEZONE.*?END:VTIMEZONE\s*", "", text)
    if "BEGIN:VEVENT" not in text.upper():
        text = f"BEGIN:VEVENT\n{text}\nEND:VEVENT"
    events = Component.from_ical(text).walk("VEVENT")
    lines = re.findall(
        r"(?im)^RRULE:(.*?)\s*$",
        text[text.upper().index("BEGIN:VEVENT") :].upper().partition("END:VEVENT")[0],
    )
    if (
        len(events) != 1
        or len(lines) > 1
        or "EXRULE" in events[0]
        or isinstance(events[0].get("DTSTART"), list)
    ):
        raise ValueError("give one event, with one DTSTART, one RRULE and no EXRULE")
    for name, problem in events[0].errors:
        if name != "RRULE":
            raise ValueError(f"{name or 'a line'} cannot be read: {problem}")
    return events[0], "".join(lines)


def _local(moment: date, zone: tzinfo) -> str:
    if isinstance(moment, datetime) and moment.tzinfo:
        moment = moment.astimezone(zone).replace(tzinfo=None)
    return moment.isoformat()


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
    # Outlook starts weeks on Sunday, which only matters where Sunday is one of several days.
    is_unmoved = parts.get("WKST") == "SU" and not ("SU" in by_day and "," in by_day)
    strides_weeks = parts["FREQ"] == "WEEKLY" and parts.get("INTERVAL", "1") != "1" and not is_unmoved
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
