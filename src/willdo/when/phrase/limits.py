"""Grammar of what limits a repeat: its start, its end, its length and its count."""

from dataclasses import replace

from willdo.when.days import HORIZON, firing_days
from willdo.when.parts import WORKING_DAYS, Unit
from willdo.when.phrase.amounts import length, number, one_unit
from willdo.when.phrase.clocks import AT, clock
from willdo.when.phrase.counted import counted_days
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.dates import single_day, stretch
from willdo.when.phrase.daytime import PART_NAMES
from willdo.when.phrase.halves import in_day_part
from willdo.when.phrase.hours import delay
from willdo.when.phrase.said import Clock, Days, Length, Moment, Said
from willdo.when.phrase.sets import weekday_set
from willdo.when.phrase.vocabulary import DAY_PARTS, WEEKDAY_NUMBERS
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
    time = time_of_moment(c, bare=not days)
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
    if not found:
        c.take("in")
    return found or stretch(c)


@attempt
def _week(c: Cursor) -> Days | None:
    return stretch(c) if c.take("of?") and c.sees("this|next week") else None


@attempt
def _counted_date(c: Cursor) -> Days | None:
    """The first Monday of March, as one date."""
    said = counted_days(c)
    if not said or not said.nth or not (said.during.first if said.during else said.months):
        return None
    rule = Rule("UTC", weekdays=said.weekdays, nth=said.nth, months=said.months, within=said.within)
    since = (said.during and said.during.first) or c.today
    day = next(firing_days(rule, since, since + HORIZON), None)
    return Days.on(day) if day else None


@attempt
def time_of_moment(c: Cursor, *, bare: bool) -> Clock | None:
    introduced = c.take(*AT)
    return None if c.peek().value > 1900 and not introduced else clock(c, bare=bare or introduced)


@attempt
def total(c: Cursor) -> Said | None:
    """5 times; x3; stop after 4 reminders; for the next 4 Mondays."""
    c.take("but|and? only|just? repeat|repeating|do? it|this|that? only|just?")
    introduced = c.take(
        "stop|stopping|end|ending after", "for|over the? next|coming|following?", "on? the next", "up to"
    )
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
    # "Twice a day" is a frequency, and "once it is done" an event.
    if (
        not _counts_fires(c, introduced)
        or c.sees("a|an|per")
        or (times == 1 and c.sees("i|you|we|it|the|it's"))
    ):
        return None
    c.take("in? total|all", "only|max|altogether", "in a row")
    c.take(",? and? then stop", "and stop")
    return Said(total=times)


def _counts_fires(c: Cursor, introduced: bool) -> bool:
    """Whether the number just read is a number of times."""
    if c.peek(-1).word in ("once", "twice") or c.peek(-2).word == "x" or c.take(f"more? {OCCURRENCES}"):
        return True
    if introduced or c.sees(f"{SITTINGS} in? total|all"):
        return c.take(SITTINGS) or (c.peek(-2).word == "after" and not c.peek().is_time_like)
    return c.sees("in? total")


@attempt
def lasting(c: Cursor) -> Said | None:
    """For 3 weeks; over the next two hours; for the next week."""
    introduced = c.take("but? only|just? for|over|during", "stop|stopping|ending|end after")
    upcoming = introduced and c.take("the? next|coming|following")
    size = length(c) or _nights(c)
    if not size and upcoming and c.peek(-2).word == "the":
        size = one_unit(c)
    in_a_row = c.take("straight|running", "in a row")
    if not size or not (introduced or in_a_row):
        return None
    c.take("only", "in? total")
    c.take(",? and? then stop")
    consecutive = (upcoming or in_a_row) and size.unit is Unit.DAY
    return Said(lasting=size, consecutive=consecutive) if size.size else Said(past=True)


@attempt
def _nights(c: Cursor) -> Length | None:
    size = number(c)
    if size and c.take("night|morning|evening", "consecutive|straight day"):
        return Length(size, Unit.DAY)
    return Length(size, Unit.WEEK) if size and c.take("weekend") else None
