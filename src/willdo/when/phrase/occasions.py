"""Grammar of the clauses that name particular days: "on 3 March", "tonight", "next week", "5 to 8 July"."""

from dataclasses import replace
from datetime import date

from willdo.when.days import period_of
from willdo.when.parts import Unit
from willdo.when.phrase.amounts import length
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import current_period, single_day, stretch
from willdo.when.phrase.daytime import PART_NAMES
from willdo.when.phrase.said import Days, Said
from willdo.when.phrase.sets import month_set
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import MONTH_NUMBERS
from willdo.when.phrase.written import calendar_date


@attempt
def part_of_today(c: Cursor) -> Said | None:
    if c.take("later? on? tonight"):
        return Said(on=(Days.on(c.today),), parts=("night",))
    if c.take("last night"):
        return Said(past=True)
    if c.take("later|earlier? this") and (parts := c.series(lambda c: c.pick(PART_NAMES))):
        return Said(on=(Days.on(c.today),), parts=tuple(parts))
    return None


@attempt
def on_dates(c: Cursor) -> Said | None:
    part = c.peek(-2).word if c.take("on|in? the morning|afternoon|evening|night of") else None
    eve = not part and c.take("on? the night|evening before")
    part = c.peek(-2).word if eve else part
    days = listed_days(c)
    if not days:
        return None
    if eve:
        days = tuple(replace(day, offset=day.offset - 1) for day in days)
    return Said(on=days, parts=(part,) if part else (), past=all(_is_over(day, c.today) for day in days))


@attempt
def day_of_later_period(c: Cursor) -> Said | None:
    """In three months, on the 10th; Friday in two weeks."""
    day = _listed_day(c) if not c.sees("in") else None
    distance = length(c) if c.take(",? in") else None
    if not distance or distance.unit not in (Unit.WEEK, Unit.MONTH) or distance.size > 1200:
        return None
    c.take("'? time")
    if not day and c.take(",? on"):
        day = single_day(c)
    if not day or day.first or day.month or bool(day.day) != (distance.unit is Unit.MONTH):
        return None
    return Said(on=(day,), during=Days(*period_of(c.today, distance.unit, distance.size)))


def _is_over(days: Days, today: date) -> bool:
    return days.last < today if days.last else 0 < days.year < today.year


@attempt
def listed_days(c: Cursor) -> tuple[Days, ...] | None:
    """A month said once is shared: "the 1st and 15th of March", "March 3 and 10"."""
    at = c.at
    days = c.series(_listed_day)
    if len(days) == 2 and not any(token.word in ("and", "/") for token in c.tokens[at : c.at]):
        c.at = at  # "In May, on the 10th" is no list.
        days = [_listed_day(c) or days[0]]
    dated = [day for day in days if day.month]
    if len(dated) == 1:
        days = [replace(day, month=dated[0].month, year=dated[0].year) if day.day else day for day in days]
    return tuple(days) or None


@attempt
def _listed_day(c: Cursor) -> Days | None:
    follows_date = c.peek(-1).word in ("and", ",") and c.peek(-2).kind in (Kind.NUMBER, Kind.ORDINAL)
    if c.sees("at the? end|start|starting", "on") and not c.sees("on today|tomorrow|yesterday"):
        c.take("on|at")
    if found := single_day(c) or (calendar_date(c, introduced=True) if follows_date else None):
        return found
    month_before = follows_date and c.peek(-1).word == "and" and c.peek(-3).word in MONTH_NUMBERS
    month_after = c.peek(1).word in ("and", ",") and c.peek(3).word in MONTH_NUMBERS
    ranked = c.peek().kind is c.peek(2).kind is Kind.ORDINAL and c.peek(1).word in ("and", ",")
    return _bare_day(c) if month_before or ranked or (month_after and not c.peek(-1).is_content) else None


@attempt
def during(c: Cursor) -> Said | None:
    """Next week; in October; from June to August; for the rest of the month."""
    if c.take("for? the rest|remainder of"):
        whole = Days.on(c.today) if c.take("the day", "today") else current_period(c) or stretch(c)
        return Said(during=whole) if whole else None
    bounded = c.take("for|throughout all? of?", "all through|of?")
    introduced = bounded or c.take("only? in|during|from|of|between")
    start = c.at
    if introduced and not bounded and (months := _months(c)):
        return Said(months=months)
    if bounded and c.peek(-1).word == "all" and (whole := current_period(c)):
        return Said(during=whole)
    whole = stretch(c)
    if not whole or (not introduced and c.at == start + 1) or c.tokens[start - 1].word in ("from", "between"):
        return None
    return Said(during=whole, past=_is_over(whole, c.today))


@attempt
def _months(c: Cursor) -> tuple[int, ...] | None:
    opener, first = c.peek(-1).word, MONTH_NUMBERS.get(c.peek().word)
    months = month_set(c)
    if not months or c.sees("this|next year") or c.peek().value > 1900:
        return None
    if opener == "between" and len(months) == 2 and first:
        last = MONTH_NUMBERS[c.peek(-1).word]
        return tuple((first + step - 1) % 12 + 1 for step in range((last - first) % 12 + 1))
    c.take("only")
    return None if opener in ("from", "between") and len(months) == 1 else months


@attempt
def month_range(c: Cursor) -> Said | None:
    """June through August, with no preposition."""
    months = month_set(c)
    return Said(months=months) if months and len(months) > 1 else None


@attempt
def season(c: Cursor) -> Said | None:
    ranges = c.series(_season)
    return Said(seasons=tuple(ranges)) if any(opens != closes for opens, closes in ranges) else None


@attempt
def _season(c: Cursor) -> tuple[Days, Days] | None:
    c.take("on")
    found = date_range(c)
    if found and found[0].weekday is not None and not found[0].day and not found[1].day:
        return None
    day = None if found else calendar_date(c)
    return (day, day) if day else found


@attempt
def date_range(c: Cursor) -> tuple[Days, Days] | None:
    """From 5 July to 8 July; July 5-8; between the 10th and the 15th of March; the week of 8 March."""
    if c.take("the? week of|starting|commencing") and (day := single_day(c)):
        return replace(day, whole_week=True), replace(day, whole_week=True)
    between = c.take("between")
    c.take("from")
    bare = not (opens := single_day(c))
    opens = opens or (_bare_day(c) if not (c.peek(-1).is_content and c.peek(1).word == "-") else None)
    if not opens or not c.take("and" if between else "to|-|through|until"):
        return None
    closes = single_day(c) or calendar_date(c, introduced=True) or (_bare_day(c) if opens.month else None)
    if not closes or (bare and not (closes.day and (closes.month or c.peek(-1).kind is Kind.ORDINAL))):
        return None
    c.take(",? inclusive")
    return opens, closes


@attempt
def _bare_day(c: Cursor) -> Days | None:
    c.take("the")
    day = c.token(Kind.NUMBER, Kind.ORDINAL)
    return Days(day=day.value) if day and 0 < day.value < 32 and not c.sees("am|pm|oclock|time") else None
