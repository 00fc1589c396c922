"""Grammar of days and stretches as seen from today: "tomorrow", "Friday week", "next month"."""

from dataclasses import replace
from datetime import date, timedelta

from willdo.when.days import add_periods, period_of
from willdo.when.parts import WEEKDAYS, WEEKEND, Unit
from willdo.when.phrase.amounts import length, number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Days, Length
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, WEEKDAY_NUMBERS
from willdo.when.phrase.written import calendar_date, month_first, year

PERIODS = {unit.value: unit for unit in (Unit.WEEK, Unit.MONTH, Unit.QUARTER, Unit.YEAR)}
NEAR_DAYS = (
    ("the? day after tomorrow", 2),
    ("the? day before yesterday", -2),
    ("later|earlier? on? today", 0),
    ("tomorrow", 1),
    ("yesterday", -1),
)
MAX_AHEAD = {Unit.DAY: 36_500, Unit.WEEK: 5200, Unit.MONTH: 1200, Unit.YEAR: 100}


@attempt
def single_day(c: Cursor) -> Days | None:
    return _near_day(c) or _counted_off(c) or _named_day(c)


def _named_day(c: Cursor) -> Days | None:
    return _named_weekday(c) or calendar_date(c) or _edge(c)


def _near_day(c: Cursor) -> Days | None:
    for pattern, later in NEAR_DAYS:
        if c.take(pattern):
            day = c.today + timedelta(days=later)
            _restated(c, day)
            return _later(c, Days.on(day))
    return None


@attempt
def _restated(c: Cursor, day: date) -> Days | None:
    """Tomorrow, Thursday the 14th."""
    c.take(",|(|-")
    found = _named_weekday(c) or calendar_date(c)
    if not found or found.first not in (None, day) or found.weekday not in (None, day.weekday()):
        return None
    c.take(")")
    return found if found.day in (0, day.day) and found.month in (0, day.month) else None


def _later(c: Cursor, days: Days) -> Days:
    """Tomorrow week."""
    if not c.peek().plural and c.take("week"):
        return replace(days, offset=7)
    return days


@attempt
def _named_weekday(c: Cursor) -> Days | None:
    coming = c.take("this|the coming|upcoming", "coming")
    if c.peek(-1).word == "on" and c.peek(1).word in WEEKDAY_NUMBERS and not c.peek(2).is_content:
        c.take("a|the")
    which = "last" if c.take("this past", "last") else c.pick({"this": "this", "next": "next"})
    plural = c.peek().plural
    weekday = c.pick(WEEKDAY_NUMBERS)
    if weekday is None or plural:
        return None
    if dated := _date_after_weekday(c):
        return replace(dated, weekday=weekday)
    ahead = (weekday - c.today.weekday()) % 7
    nearest = c.today + timedelta(days=ahead or 7 * (which != "this"))
    if which == "last":
        return Days.on(c.today + timedelta(days=ahead - 7))
    if c.take("after next"):
        return Days(doubt="“After next” could mean either of two weeks. Give the date.")
    if which == "next" and nearest <= period_of(c.today, Unit.WEEK)[1]:
        name, other = WEEKDAYS[weekday].title(), nearest + timedelta(days=7)
        return Days(weekday=weekday, doubt=f"“Next {name}” could be {nearest} or {other}. Give the date.")
    return _later(c, Days.on(nearest) if which or coming else Days(weekday=weekday))


@attempt
def _date_after_weekday(c: Cursor) -> Days | None:
    c.take(",")
    ranked = c.peek().kind is Kind.ORDINAL and c.peek(-1).word != ","
    found = calendar_date(c, introduced=ranked or c.sees("the"))
    return None if c.peek().word in WEEKDAY_NUMBERS else found


@attempt
def _counted_off(c: Cursor) -> Days | None:
    """In 3 days; two weeks from tomorrow; a week on Friday; the day before 3 March."""
    introduced = c.take("in|after about|around|exactly|like|roughly?")
    if working := _working_days(c):
        return working if c.take("from now|today") or introduced else None
    distance = Length(1, Unit.DAY) if c.take("the day") else length(c)
    if not distance or distance.size > MAX_AHEAD.get(distance.unit, -1):
        return None
    if c.take("ago"):
        return Days.on(add_periods(c.today, -distance.size, distance.unit))
    if not introduced and (base := _base(c, distance)):
        return base
    if c.take("from now|today", "'? time") or introduced:
        return Days.on(add_periods(c.today, distance.size, distance.unit))
    return None


@attempt
def _base(c: Cursor, distance: Length) -> Days | None:
    sign = -1 if c.take("before", "prior to", "ahead of") else 1
    if sign > 0 and not c.take("from|after") and not (distance.unit is Unit.WEEK and c.take("on?")):
        return None
    base = _near_day(c) or _named_day(c)
    if base and base.first and not base.offset:
        return Days.on(add_periods(base.first, sign * distance.size, distance.unit))
    if not base or distance.unit not in (Unit.DAY, Unit.WEEK):
        return None
    return replace(base, offset=base.offset + sign * distance.size * (7 if distance.unit is Unit.WEEK else 1))


@attempt
def _working_days(c: Cursor) -> Days | None:
    count = number(c)
    if not count or count > 1000 or not c.take("working day", "weekday"):
        return None
    return Days.on(working_day_after(c.today, count))


def working_day_after(day: date, count: int) -> date:
    while count:
        day += timedelta(days=1)
        count -= day.weekday() < 5
    return day


@attempt
def _edge(c: Cursor) -> Days | None:
    """The end of the month; the start of March; the next working day."""
    if c.take("the? next working day", "the? next weekday"):
        return Days.on(working_day_after(c.today, 1))
    at_end = c.take("the? end of")
    if not at_end and not c.take("the? start|starting of"):
        return None
    whole = current_period(c) or stretch(c)
    if not whole or not whole.first or not whole.last:
        return whole and replace(whole, day=-1 if at_end else 1)
    return Days.on(whole.last if at_end else whole.first)


@attempt
def current_period(c: Cursor) -> Days | None:
    c.take("the")
    unit = c.pick(PERIODS)
    return Days(*period_of(c.today, unit)) if unit else None


@attempt
def stretch(c: Cursor) -> Days | None:
    """Next week; this weekend; October; March 2028; 2028; the week of 8 March."""
    if c.take("the? week after next"):
        return Days(*period_of(c.today, Unit.WEEK, 2))
    if c.take("this|the coming|upcoming week"):
        at_weekend = c.today.weekday() in WEEKEND
        return Days(
            *period_of(c.today, Unit.WEEK, 1), doubt="" if at_weekend else "Say this week or next week."
        )
    which = 0 if c.take("this coming?") else c.pick({"next": 1, "last": -1})
    if which is not None and not c.peek().plural and (unit := c.pick(PERIODS)):
        return Days(*period_of(c.today, unit, which))
    if which in (0, -1) and c.take("weekend"):
        sunday = period_of(c.today, Unit.WEEK, which or 0)[1]
        return Days(sunday - timedelta(days=1), sunday)
    c.take("the month of")
    if month_first(c):
        return None
    if month := c.pick(MONTH_NUMBERS):
        this_year = c.today.year + (month <= c.today.month if which == 1 else -1 if which == -1 else 0)
        return Days(month=month, year=year(c) or (this_year if which else 0))
    in_year = year(c) if which is None and c.peek().kind is Kind.NUMBER else None
    return Days(date(in_year, 1, 1), date(in_year, 12, 31)) if in_year else None
