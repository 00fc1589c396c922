"""Cron lines and pasted calendar text inside a request."""

import re
from collections.abc import Iterator

from willdo.when.phrase.timing import Timing, Unsure
from willdo.when.rrule import PROPERTIES, REMARKS

_NAME = "(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_FIELD = rf"(?:[\d*?]|{_NAME}|lw?)(?:[\d*?,/#lw-]|{_NAME})*(?<!,)"
_CRON = re.compile(
    rf"""(?<![^\s"'`(:=])["'`]?
    (?P<line>(?=[\d*]){_FIELD}(?:[ \t]+{_FIELD}){{4,}}|@[a-z]+ly)
    ["'`]?(?![^\s,.:;)])""",
    re.I | re.X,
)
_LINE = rf"""(?:(?:{PROPERTIES})(?:;[\w-]+=(?:"[^"\n]*"|[^:;\n]*))*:|(?=FREQ=))[\w=;,:+/-]+"""
_REMARK = rf"\b(?:{REMARKS})(?:;[^:\n]*)?:.*(?:\n[ \t].*)*"
_CALENDAR = re.compile(
    rf"""(?s:BEGIN:VCALENDAR.*END:VCALENDAR|BEGIN:VEVENT.*END:VEVENT)
    |(?:(?-i:{_REMARK})\n)?\b{_LINE}(?:\s+(?:{_LINE}|(?-i:{_REMARK})))*""",
    re.I | re.X,
)
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def notations(text: str) -> Iterator[tuple[int, int, Timing]]:
    """Where each one starts and ends, and what it says."""
    if ":" in text or "=" in text:
        for found in _CALENDAR.finditer(text):
            yield *found.span(), Timing(rrule=found[0])
    if {"*", "?", "@"} & set(text):
        for found in _CRON.finditer(text):
            if {"*", "?"} & set(line := _NICKNAMES.get(found["line"].lower(), found["line"])):
                yield *found.span(), Timing(cron=line)


def five_fields(line: str) -> str:
    """Quartz puts seconds first, and both it and AWS end with a year and count Sunday as 1."""
    fields = line.split()
    if len(fields) > 5:
        if "?" not in fields:
            raise Unsure(f"The cron line {line!r} has {len(fields)} fields. Give five, from the minute on.")
        seconds = fields.pop(0) if len(fields) > 6 or fields.index("?") in (3, 5) else "0"
        if seconds.strip("0") or fields[5:] not in ([], ["*"]):
            raise Unsure(f"The cron line {line!r} names seconds or years. Say that schedule in words.")
        weekdays = re.sub(r"(?<![/#\d])[1-7]", lambda day: str(int(day[0]) - 1), fields[4])
        fields[4:] = ["6" if weekdays.upper() == "L" else weekdays]
    return " ".join(fields).replace("?", "*")
