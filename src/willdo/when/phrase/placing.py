"""Putting a day that was only partly named ("Friday", "the 25th", "3 March") on the calendar."""

from dataclasses import replace
from datetime import date, timedelta

from willdo.core.errors import InvalidInput
from willdo.when.days import period_of
from willdo.when.parts import MONTHS, WEEKDAYS, Unit
from willdo.when.phrase.said import Days, Unsure
from willdo.when.sentence import date_text

MONTHS_TO_A_LEAP_DAY = 12 * 8 + 1


def place(days: Days, since: date) -> tuple[date, date]:
    """First and last day of the next occurrence that is not over before `since`."""
    if days.doubt:
        raise Unsure(days.doubt)
    offset = timedelta(days=days.offset)
    first, last = _occurrence(days, since - max(offset, timedelta()) * bool(days.day))
    if days.weekday not in (None, first.weekday()):
        raise Unsure(f"That date is {date_text(first)}, not a {WEEKDAYS[days.weekday or 0].title()}.")
    return period_of(first + offset, Unit.WEEK) if days.whole_week else (first + offset, last + offset)


def place_range(opens: Days, closes: Days, since: date) -> tuple[date, date]:
    """A range that is under way is the current one. "5 to 8 July" shares its month."""
    if opens.day and not opens.month:
        opens = replace(opens, month=closes.month if opens.day <= closes.day else 0)
    if opens.month and closes.day and not closes.month and opens.day <= closes.day:
        closes = replace(closes, month=opens.month)
    if opens.month and not opens.year and not closes.first and (closes.month or closes.year):
        last = place(closes, since)[1]
        return place(opens, last - timedelta(days=364))[0], last
    first = place(opens, since)[0]
    return first, place(closes, first)[1]


def _occurrence(days: Days, since: date) -> tuple[date, date]:
    if days.first and days.last:
        return days.first, days.last
    if not days.day and not days.month:
        day = since + timedelta(days=((days.weekday or 0) - since.weekday()) % 7)
        return day, day
    since = date(days.year, 1, 1) if days.year else since
    for later in range(12 if days.year else MONTHS_TO_A_LEAP_DAY):
        first, last = period_of(since, Unit.MONTH, later)
        if days.month not in (0, first.month) or days.day > last.day:
            continue
        if days.day:
            first = last = last if days.day < 0 else first.replace(day=days.day)
        if last >= since:
            return first, last
    month = (
        f"{MONTHS[days.month - 1].title()} {days.year or ''}".strip() if 0 < days.month < 13 else "A month"
    )
    raise InvalidInput(f"{month} has no day {days.day}. Choose a date that exists.")
