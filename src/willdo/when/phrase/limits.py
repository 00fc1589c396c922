"""Grammar of what limits a repeat: its start, its end, its count and its exceptions."""

from dataclasses import replace
from functools import reduce
from operator import or_

from willdo.when.days import HORIZON, firing_days
from willdo.when.parts import WORKING_DAYS, NthWeekday, Unit
from willdo.when.phrase.amounts import length, number
from willdo.when.phrase.clocks import AT, PART_NAMES, clock, clock_range, delay
from willdo.when.phrase.counted import counted_days
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import single_day, stretch
from willdo.when.phrase.halves import in_day_part
from willdo.when.phrase.occasions import date_range, listed_days
from willdo.when.phrase.said import Clock, Days, Length, Moment, Said
from willdo.when.phrase.sets import month_set, weekday_choice, weekday_set
from willdo.when.phrase.vocabulary import DAY_PARTS, UNITS, WEEKDAY_NUMBERS
from willdo.when.rule import Rule

STARTS = (
    "starting|start|starts|begin|begins it|them|that? from|on|with|as? of?",
    "as of|from",
    "with? the? first one|reminder|run|time being|is? on?",
    "kicking|kick off on?",
    "from",
)
ENDS = (
    "up? until|through to? and? including?",
    "up to and? including?",
    "ending|end|ends|stop|stopping|stops|finishing|finish it? on|after|by|in?",
    "with? the? last one|reminder|run|time|day being|is? on?",
)
EXCEPT = (
    "but|though? just? except|skip|skipping|bar|minus|save|exclude|omit|omitting for?",
    "but|though|and? just? not|never",
    "apart|aside from",
    "other than",
    "with the exception of",
    "but? leave|leaving out",
    "unless it's|it|that is|falls? on? a?",
    "but",
)
OCCURRENCES = "time|x|occurrences|occurences|reminders|runs|repeats|repetitions|occasions"
SITTINGS = "sessions|doses|payments|instalments|installments|lessons|classes|rounds|visits"


@attempt
def start(c: Cursor) -> Said | None:
    introduced = c.take(*STARTS)
    if not introduced and not any(token.word.startswith("onward") for token in c.tokens[c.at : c.at + 7]):
        return None
    found = _moment(c)
    onwards = c.take("onwards|onward|forward") or (introduced and not c.peek(1).is_time_like and c.take("on"))
    return Said(start=found) if found and (introduced or onwards) else None


@attempt
def until(c: Cursor) -> Said | None:
    if c.take("from now|today to|until|through") or c.take("between now and", *ENDS):
        found = _moment(c)
        c.take(",|(? inclusive|included )?")
        return Said(until=found) if found else None
    return None


@attempt
def _moment(c: Cursor) -> Moment | None:
    if (later := delay(c)) and later.delay:
        return Moment(delay=later.delay)
    days, part = _days_and_part(c)
    time = _time(c, bare=not days)
    if time and not days:
        days, part = _days_and_part(c)
    if part and time:
        time = in_day_part(time, part)
    elif part:
        time = Clock(DAY_PARTS[part], vague=True)
    return Moment(days, time) if days or time else None


def _days_and_part(c: Cursor) -> tuple[Days | None, str | None]:
    if c.take("tonight"):
        return Days.on(c.today), "night"
    if c.take("this morning|afternoon|evening"):
        return Days.on(c.today), c.peek(-1).word
    days = _bounding_days(c)
    return days, c.pick(PART_NAMES) if days and not c.sees("noon|midnight") else None


@attempt
def _bounding_days(c: Cursor) -> Days | None:
    c.take("on|at")
    found = _counted_date(c) or single_day(c)
    if found and found.weekday is not None and not found.day and (week := _week(c)) and week.first:
        return replace(Days.on(week.first), offset=found.weekday)
    c.take("" if found else "in")
    return found or stretch(c)


@attempt
def _week(c: Cursor) -> Days | None:
    return stretch(c) if c.take("of?") and c.sees("this|next week") else None


@attempt
def _counted_date(c: Cursor) -> Days | None:
    """The first Monday of March, as one date."""
    said = counted_days(c)
    if (
        not said
        or not said.nth
        or not (said.months or said.during)
        or (said.during and not said.during.first)
    ):
        return None
    rule = Rule("UTC", weekdays=said.weekdays, nth=said.nth, months=said.months, within=said.within)
    since = (said.during and said.during.first) or c.today
    day = next(firing_days(rule, since, since + HORIZON), None)
    return Days.on(day) if day else None


@attempt
def _time(c: Cursor, *, bare: bool) -> Clock | None:
    introduced = c.take(*AT)
    return None if c.peek().value > 1900 and not introduced else clock(c, bare=bare or introduced)


@attempt
def total(c: Cursor) -> Said | None:
    """5 times; x3; stop after 4 reminders; for the next 4 Mondays."""
    c.take("but|and? only|just? repeat|repeating|do? it|this|that? only|just?")
    introduced = c.take("stop|stopping|end|ending after", "for|over the? next?", "on? the next", "up to")
    introduced |= c.take("a? total|max|maximum of?")
    times = 2 if c.take("twice") else 1 if c.take("once") else number(c) if c.take("x?") else None
    if times is None:
        return None
    if not times:
        return Said(past=True) if c.take("time") else None
    if introduced and c.peek().plural and c.peek().word in ("weekday", *WEEKDAY_NUMBERS):
        return Said(repeats=True, total=times, weekdays=weekday_set(c) or ())
    if introduced and c.take("working day"):
        return Said(repeats=True, total=times, weekdays=WORKING_DAYS)
    counted = c.peek(-1).word in ("once", "twice") or c.peek(-2).word == "x" or c.take(f"more? {OCCURRENCES}")
    if not (
        counted
        or ((introduced or c.sees(f"{SITTINGS} in? total|all")) and c.take(SITTINGS))
        or c.sees("in? total")
        or _after_stop(c)
    ):
        return None
    if (c.sees("a|an|per|i|you|we|it|the|it's") and times <= 2) or c.sees("a|an|per"):
        return None
    c.take("in? total|all", "only|max|altogether", "in a row")
    c.take(",? and? then stop", "and stop")
    return Said(total=times)


def _after_stop(c: Cursor) -> bool:
    return c.peek(-2).word == "after" and not c.peek().is_time_like


@attempt
def lasting(c: Cursor) -> Said | None:
    """For 3 weeks; over the next two hours; for the next week."""
    introduced = c.take("but? only|just? for|over|during", "stop|stopping|ending|end after")
    upcoming = introduced and c.take("the? next|coming|following")
    size = length(c) or _nights(c)
    if not size and upcoming and c.peek(-2).word == "the" and (unit := c.pick(UNITS)):
        size = Length(*unit)
    in_a_row = c.take("straight|running", "in a row")
    if not size or not (introduced or in_a_row):
        return None
    c.take("only", "in? total")
    c.take(",? and? then stop")
    return (
        Said(lasting=size, consecutive=(upcoming or in_a_row) and size.unit is Unit.DAY)
        if size.size
        else Said(past=True)
    )


@attempt
def _nights(c: Cursor) -> Length | None:
    size = number(c)
    if size and c.take("night|morning|evening", "consecutive|straight day"):
        return Length(size, Unit.DAY)
    return Length(size, Unit.WEEK) if size and c.take("weekend") else None


@attempt
def only(c: Cursor) -> Said | None:
    """Only on weekdays; if that is a Friday."""
    if c.take("but? only? if|when it|that|it's|that's is|falls? on? a"):
        weekdays = weekday_choice(c) or weekday_set(c)
    else:
        weekdays = weekday_set(c) if c.take("but? only|just on|at?") else None
    return (
        Said(only_weekdays=weekdays)
        if weekdays and (c.peek(-1).plural or not c.peek(-1).is_plain_word)
        else None
    )


@attempt
def exceptions(c: Cursor) -> Said | None:
    if not c.take(*EXCEPT):
        weekdays = weekday_set(c)
        return Said(skip_weekdays=weekdays) if weekdays and c.take("off|excluded|excepted") else None
    found = c.series(_exception, "and|or|nor|/") or c.series(_skipped_times, "and|or|nor")
    return reduce(or_, found) if found else None


@attempt
def _exception(c: Cursor) -> Said | None:
    c.take("not? on|in|during|over|for?")
    readings = []
    at = c.at
    for rule in (_skipped_count, _skipped_weekdays, _skipped_months, _skipped_dates):
        c.at = at
        if said := rule(c):
            readings.append((c.at, said))
    if not readings:
        return None
    c.at, said = max(readings, key=lambda reading: reading[0])
    return said


def _skipped_count(c: Cursor) -> Said | None:
    said = counted_days(c)
    if not said or said.months or said.during or said.stride or said.within not in (None, Unit.MONTH):
        return None
    if said.nth and (len(said.weekdays) != 1 or said.days):
        return None
    pairs = tuple(NthWeekday(nth, said.weekdays[0]) for nth in said.nth)
    return Said(exceptions=(*pairs, *said.nth_weekdays, *said.days))


def _skipped_weekdays(c: Cursor) -> Said | None:
    c.take("the|a|at?")
    weekdays = weekday_set(c)
    return Said(skip_weekdays=weekdays) if weekdays else None


def _skipped_months(c: Cursor) -> Said | None:
    c.take("from")
    months = month_set(c)
    return Said(skip_months=months) if months else None


def _skipped_dates(c: Cursor) -> Said | None:
    if found := date_range(c):
        ranges = [found]
    else:
        whole = stretch(c) if not c.peek(1).value or c.peek(1).value > 1900 else None
        ranges = [(days, days) for days in ([whole] if whole else _days_until_a_range(c))]
    if ranges and c.take("every year"):
        ranges = [(replace(opens, yearly=True), closes) for opens, closes in ranges]
    return Said(skip_dates=tuple(ranges)) if ranges else None


def _days_until_a_range(c: Cursor) -> tuple[Days, ...]:
    at = c.at
    days = listed_days(c) or ()
    if len(days) > 1 and c.sees("to|-|through") and c.peek(1).is_time_like:
        c.at = at
        return (first,) if (first := single_day(c)) else ()
    return days


@attempt
def _skipped_times(c: Cursor) -> Said | None:
    between = c.take("between")
    c.take("from")
    found = clock_range(c, between=between)
    if not found and (time := _time(c, bare=False)):
        found = (time, time)
    return Said(skip_clocks=(found,)) if found else None
