"""Grammar of single days and stretches: "tomorrow", "Friday week", "3 March", "in 2 weeks", "next month"."""

import re
from dataclasses import replace
from datetime import date, timedelta

from willdo.when.days import add_periods, period_of
from willdo.when.parts import WEEKDAYS, WEEKEND, Unit
from willdo.when.phrase.amounts import length, number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Days, Length
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, UNITS, WEEKDAY_NUMBERS, words

PERIODS = {unit.value: unit for unit in (Unit.WEEK, Unit.MONTH, Unit.QUARTER, Unit.YEAR)}
NEAR_DAYS = (
    ("the? day after tomorrow", 2),
    ("the? day before yesterday", -2),
    ("later|earlier? on? today", 0),
    ("tomorrow", 1),
    ("yesterday", -1),
)
FIXED_FEASTS = (
    ("christmas eve", 12, 24),
    ("christmas day?", 12, 25),
    ("boxing day", 12, 26),
    ("new year|year's eve", 12, 31),
    ("new year|year's day", 1, 1),
    ("valentine's|valentines day", 2, 14),
    ("halloween", 10, 31),
)
RANKED_THINGS = words("""
    floor street st avenue ave page chapter anniversary birthday attempt try line row item time draft place
    grade edition hole ring slide step shelf level round half quarter day week month year one of century
""")
MAX_AHEAD = {Unit.DAY: 36_500, Unit.WEEK: 5200, Unit.MONTH: 1200, Unit.YEAR: 100}
YEARS = range(1970, 2400)


@attempt
def single_day(c: Cursor) -> Days | None:
    for pattern, later in NEAR_DAYS:
        if c.take(pattern):
            day = c.today + timedelta(days=later)
            _restated(c, day)
            return _later(c, Days.on(day))
    return _counted_off(c) or _named_weekday(c) or calendar_date(c) or _edge(c)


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
def calendar_date(c: Cursor, *, introduced: bool = False) -> Days | None:
    if token := c.token(Kind.DATE):
        return _numeric(token.word)
    if c.peek(-1).is_time_like or c.peek(-1).word in words(
        "on until except and through from starting before after"
    ):
        for pattern, month, day in FIXED_FEASTS:
            if c.take(pattern):
                return Days(month=month, day=day, year=year(c) or 0)
    return _month_first(c) or _day_first(c, introduced or c.peek(-1).word in ("on", "until", "starting"))


def _numeric(text: str) -> Days | None:
    numbers = [int(part) for part in re.findall(r"\d+", text)]
    if numbers[0] > 999:
        in_year, month, day = numbers
    else:
        in_year = (numbers[2] + 2000 * (numbers[2] < 100)) if numbers[2:] else 0
        month, day = sorted(numbers[:2])
        if month != day and day <= 12:
            return Days(day=day, doubt=f"{text} could be day/month or month/day. Write the month's name.")
    plausible = month and day and (in_year in YEARS or (not in_year and text != "24/7"))
    return Days(year=in_year, month=month, day=day) if plausible else None


@attempt
def _month_first(c: Cursor) -> Days | None:
    month = c.pick(MONTH_NUMBERS)
    c.take("the")
    day = c.token(Kind.NUMBER, Kind.ORDINAL)
    if not month or not day or not 0 < day.value < 100 or c.sees("am|pm|oclock|time"):
        return None
    if day.kind is Kind.NUMBER and c.peek().word in UNITS:
        return None
    return Days(month=month, day=day.value, year=year(c) or 0)


@attempt
def _day_first(c: Cursor, introduced: bool) -> Days | None:
    has_article = c.take("the")
    day = c.token(Kind.NUMBER, Kind.ORDINAL)
    if not day or not 0 < day.value < 100:
        return None
    if month := _month_of_date(c):
        return Days(month=month, day=day.value, year=year(c) or 0)
    if day.kind is Kind.NUMBER:
        return None
    if c.sees("of? this|next month"):
        c.take("of")
        first = period_of(c.today, Unit.MONTH, c.sees("next"))[0]
        c.at += 2
        return Days(year=first.year, month=first.month, day=day.value)
    after = c.peek()
    if after.word in RANKED_THINGS or after.word in ("last", "working", "weekday", *WEEKDAY_NUMBERS):
        return None
    stands_alone = (has_article or c.peek(-2).word in ("month", "monthly")) and not after.is_content
    return Days(day=day.value) if introduced or stands_alone else None


@attempt
def _month_of_date(c: Cursor) -> int | None:
    c.take("of|-")
    month = c.pick(MONTH_NUMBERS)
    # In "at 5 March 3rd" the day comes after the month.
    return None if c.peek().kind is Kind.ORDINAL else month


@attempt
def year(c: Cursor) -> int | None:
    c.take(",|of")
    if c.take("this|next year"):
        return c.today.year + (c.peek(-2).word == "next")
    found = number(c)
    return found if found and found in YEARS and abs(found - c.today.year) <= 150 else None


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
    base = single_day(c)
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
    if month := c.pick(MONTH_NUMBERS):
        this_year = c.today.year + (month <= c.today.month if which == 1 else -1 if which == -1 else 0)
        return Days(month=month, year=year(c) or (this_year if which else 0))
    in_year = year(c) if which is None and c.peek().kind is Kind.NUMBER else None
    return Days(date(in_year, 1, 1), date(in_year, 12, 31)) if in_year else None
