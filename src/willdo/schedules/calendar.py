"""Schedules as an iCalendar file."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from icalendar import Calendar, Event, vRecur

from willdo.core.clock import is_offset
from willdo.core.text import without_controls
from willdo.store.schedules import Schedule
from willdo.when import Rule, describe, fires, to_rrule

DATES_LISTED = 100
"""How many fire times are listed of a rule that no RRULE can express."""


def calendar_of(schedules: Iterable[Schedule], now: datetime) -> bytes:
    calendar = Calendar(version="2.0", prodid="-//willdo//schedules//EN")
    for schedule in schedules:
        if schedule.next_due:
            calendar.add_component(_event(schedule, schedule.next_due))
    calendar.add_missing_timezones(now.date() - timedelta(days=366), now.date() + timedelta(days=20 * 366))
    return bytes(calendar.to_ical())


def _event(schedule: Schedule, first: datetime) -> Event:
    rule, event = Rule.from_json(schedule.rule), Event()
    event.add("uid", f"{schedule.id}@willdo")
    event.add("dtstamp", schedule.updated_at)
    event.add("summary", without_controls(schedule.task.title))
    event.add("description", without_controls(f"{schedule.task.instruction}\n\n{describe(rule)}"))
    event.add("transp", "TRANSPARENT")
    if not is_offset(rule.tzinfo) and (repeat := to_rrule(rule)):
        event.add("dtstart", first.astimezone(rule.tzinfo))
        event.add("rrule", vRecur.from_ical(repeat))
        return event
    event.add("dtstart", first)
    if later := fires(rule, first, DATES_LISTED - 1):
        event.add("rdate", [fire.astimezone(UTC) for fire in later])
    return event
