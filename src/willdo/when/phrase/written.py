"""Grammar of dates as they are written: "3 March", "March 3rd, 2028", "the 25th", "2027-06-30"."""

import re

from willdo.when.days import period_of
from willdo.when.parts import Unit
from willdo.when.phrase.amounts import number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Days
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, UNITS, WEEKDAY_NUMBERS, words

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
YEARS = range(1970, 2400)


@attempt
def calendar_date(c: Cursor, *, introduced: bool = False) -> Days | None:
    if token := c.token(Kind.DATE):
        return _numeric(token.word)
    if c.peek(-1).is_time_like or c.peek(-1).word in words(
        "on until except and through from starting before after me"
    ):
        for pattern, month, day in FIXED_FEASTS:
            if c.take(pattern):
                return Days(month=month, day=day, year=year(c) or 0)
    return month_first(c) or _day_first(c, introduced or c.peek(-1).word in ("on", "until", "starting"))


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
def month_first(c: Cursor) -> Days | None:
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
