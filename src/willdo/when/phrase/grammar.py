"""The ways to say a time, as patterns over the words of `tokens`. `patterns` explains the notation."""

from functools import cache
from importlib.resources import files
from itertools import chain, pairwise, product

from willdo.when.parts import ALL_WEEK, DAY_SECONDS, MONTHS, WEEKDAYS, WEEKEND, WORKING_DAYS, Unit
from willdo.when.phrase.patterns import Grammar
from willdo.when.phrase.timing import TODAY, Clock, Day, Length, Timing

GRAMMAR = Grammar()
add, shape = GRAMMAR.add, GRAMMAR.shape
Days = tuple[Day, ...]

UNITS = {str(unit): Length(1, unit) for unit in Unit} | {
    "sec": Length(1, Unit.SECOND),
    "fortnight": Length(2, Unit.WEEK),
    "workday": Length(1, Unit.DAY, WORKING_DAYS),
    "workdays": Length(1, Unit.DAY, WORKING_DAYS),
}
LETTER_UNITS = {"s": "sec", "m": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month"}
ADVERBS = {"hourly": "hour", "daily": "day", "weekly": "week", "fortnightly": "fortnight"}
ADVERBS |= {"monthly": "month", "quarterly": "quarter", "yearly": "year"}
INITIALS = {
    initial: tuple(day for day, name in enumerate(WEEKDAYS) if name.startswith(initial))
    for initial in ("m", "mo", "t", "tu", "w", "we", "th", "f", "fr", "s", "sa", "su")
} | {"r": (3,)}
"""The weekdays that each could stand for."""
GROUPS = {"workday": WORKING_DAYS, "weekend": WEEKEND}
TO = "to|-|until|through"
PERIOD = "{week|month|quarter|year}"
PART = "{morning|afternoon|evening|night}"


def same(value: object) -> object:
    return value


def _pair(first: object, second: object) -> tuple[object, object]:
    return first, second


# Numbers and lengths of time

shape("number", r"(\d{1,6})", int)
shape("decimal", r"(\d{0,4}\.\d+)", float)
shape("fraction", r"([123])/([234])", lambda over, under: int(over) / int(under))
shape("nth", r"(\d{1,3})(?:st|nd|rd|th)", lambda number: int(number) or None)
shape("year", r"((?:19|2[0-3])\d\d)|'(\d\d)", lambda full, short: int(full or f"20{short}"))
shape("unit", f"({'|'.join(UNITS)})", UNITS.get)
add("ordinal", {"<nth>": same, "second": lambda: 2})
add(
    "position",
    {
        "the? <ordinal>": same,
        "the? last": lambda: -1,
        "the? <ordinal> -? to|from -? the? last": lambda nth: -nth,
    },
)
add(
    "amount",
    {
        "<number>": same,
        "<decimal>": same,
        "<number>? <fraction> of? a|an?": lambda whole, part: (whole or 0) + part,
        "<number> and a half": lambda whole: whole + 0.5,
        "a|an": lambda: 1,
        "a? half -? a|an?": lambda: 0.5,
        "a? couple of?": lambda: 2,
    },
)


def _times(amount: float, length: Length) -> Length:
    return length._replace(amount=amount * length.amount)


def _sum(first: Length, second: Length | None) -> Length | None:
    if not second:
        return first
    if (first.unit, second.unit) == (Unit.WEEK, Unit.DAY):
        return Length(first.amount * 7 + second.amount, Unit.DAY)
    larger = DAY_SECONDS if first.unit is Unit.DAY else first.unit.seconds
    if not 0 < second.unit.seconds < larger:
        return None
    return second._replace(amount=first.amount * larger / second.unit.seconds + second.amount)


add(
    "term",
    {
        "<number>? a? quarter of? a|an? hour": lambda count: Length(15 * (count or 1), Unit.MINUTE),
        "<amount> more? <unit>": _times,
        "<amount> {s|m|h|d|w|mo}": lambda amount, letter: _times(amount, UNITS[LETTER_UNITS[letter]]),
        "<amount>? <unit> and a {half|quarter}": lambda amount, unit, part: _times(
            (amount or 1) + (0.5 if part == "half" else 0.25), unit
        ),
    },
)
add(
    "length",
    {
        "<term>": same,
        "<term> and|,? <length>": _sum,
        "<number> hour|h <number>": lambda hours, more: Length(hours * 60 + more, Unit.MINUTE),
    },
)


# Times of day


def _clock(hour: str, minute: str | None = None, second: str | None = None, bare: bool = False) -> Clock:
    half = "24" if hour[0] == "0" or int(hour) > 12 else ""
    return Clock(int(hour), int(minute or 0), int(second or 0), half, bare=bare, colon=bool(minute))


def _before(minutes: int, clock: Clock) -> Clock | None:
    return clock._replace(early=minutes, bare=False) if not clock.minute and clock.hour is not None else None


def _past(minutes: int, clock: Clock) -> Clock | None:
    fits = minutes < 60 and not clock.minute and clock.hour is not None
    return clock._replace(minute=minutes, bare=False) if fits else None


def _in_part(clock: Clock, part: str) -> Clock | None:
    return None if clock.part else clock._replace(part=part, bare=False)


shape("hour", r"(\d\d?)", lambda hour: _clock(hour, bare=True))
shape("sixtieths", r"([0-5]\d)", int)
shape("colon", r"(\d\d?):(\d\d?)(?::(\d\d))?", _clock)
shape("dotted", r"(\d\d?)\.(\d\d)", lambda hour, minute: _clock(hour, minute, bare=True))
shape("military", r"([01]?\d|2[0-3])([0-5]\d)", lambda h, m: _clock(h, m, bare=h[0] != "0"))
shape("past-hour", r":([0-5]\d)", int)
add(
    "whole-hour",
    {"<hour>": same, "noon": lambda: Clock(12, half="pm"), "midnight": lambda: Clock(0, half="24")},
)
add("minutes", {"a? quarter": lambda: 15, "{5|10|20|25}": int, "<number> minute": same})
add(
    "digits",
    {
        "<hour>": same,
        "<colon>": same,
        "<dotted>": same,
        "<military>": same,
        "<hour> -? <sixtieths>": lambda clock, minute: (
            clock._replace(minute=minute) if minute % 5 == 0 else None
        ),
        "<hour> oclock <sixtieths>": lambda clock, minute: clock._replace(minute=minute),
        "<hour> hello|o|0 <number>": lambda clock, minute: _past(minute, clock),
        "<hour> oclock|hour? and a {half|quarter}": lambda clock, part: _past(
            30 if part == "half" else 15, clock
        ),
        "<hour> oclock|hour? minus <number>": lambda clock, minutes: _before(minutes, clock),
        "half -? past? -? <whole-hour>": lambda clock: _past(30, clock),
        "<minutes> past|after <whole-hour>": _past,
        "<number> past <whole-hour>": _past,
        "<minutes> to|before|until <whole-hour>": _before,
        "noon and a half": lambda: Clock(12, 30, half="pm"),
    },
)
add(
    "clock",
    {
        "<digits>": same,
        "<digits> oclock": lambda clock: clock._replace(bare=False),
        "<digits> oclock? {am|pm}": lambda clock, half: clock._replace(half=half, bare=False),
        "<digits> {-am|-pm}": lambda clock, half: clock._replace(half=half[1:], bare=not clock.colon),
        "<hour> <sixtieths> {am|pm}": lambda clock, minute, half: Clock(clock.hour, minute, half=half),
        "<military> hour|h": lambda clock: clock._replace(half="24", bare=False),
        "<colon> hour|h": lambda clock: clock._replace(half="24"),
        "<hour> h <sixtieths>?": lambda clock, minute: Clock(clock.hour, minute or 0, half="h", bare=True),
        "{noon|midnight}": lambda part: Clock(part=part),
    },
)
add("at", {"at|around|by around|about|like|exactly|both?": lambda: True, "~": lambda: True})
add(
    "at-clock",
    {
        "sharp|exactly? <at>? <clock> -? sharp|ish|exactly?": lambda at, clock: clock._replace(
            bare=clock.bare and not at
        ),
        "at <hour> hour <sixtieths>?": lambda clock, minute: Clock(clock.hour, minute or 0, half="h"),
    },
)
add("part", {f"in|at|on? the? {PART}": same})
add(
    "time",
    {
        "<at-clock>": same,
        "<at-clock> <part>": _in_part,
        "<part> ,? <at-clock>": lambda part, clock: None if clock.part else clock._replace(part=part),
        "at sometime|lunchtime ,? <at-clock>": lambda clock: clock if clock.half else None,
        "at? noon|lunchtime ,? <at-clock>": lambda clock: (
            _in_part(clock, "noon") if clock.hour in (11, 12, 1, 2) else None
        ),
        "<part>": lambda part: Clock(part=part),
    },
)
add("listed-time", {"<time>": same, "again|then <time>": same, "1 times <time>": same})
add(
    "window",
    {
        f"from|de? <time> {TO} <time>": _pair,
        "between <time> and|- <time>": _pair,
        "de <time> at <time>": _pair,
    },
)
add(
    "past",
    {
        "<past-hour> past?": same,
        "<minutes> past": same,
        "<number> past": same,
        "half past": lambda: 30,
        "<minutes> to the hour": lambda minutes: 60 - minutes,
    },
)


# Days


def _numeric_date(first: str, mark: str, second: str, year: str | None) -> Day | None:
    full_year = int(year or 0) + 2000 * (len(year or "") == 2)
    european = Day(day=int(first), month=int(second), year=full_year)
    american = european._replace(day=european.month, month=european.day)
    if not european.day or not european.month or (mark == "." and not year and european.month > 12):
        return None
    if mark == "." or european.day > 12 or european == american:
        return european
    return american if european.month > 12 else european._replace(otherwise=american)


def _from_to(first: int, last: int) -> Days:
    return (Day(tuple(sorted((first + step) % 7 for step in range((last - first) % 7 + 1))), repeats=True),)


def _by_initials(first: tuple[int, ...], others: tuple[tuple[int, ...], ...]) -> Days | None:
    """In "M T W", only Tuesday keeps the days in order."""
    if len(others) > 6:
        return None
    fitting = [days for days in product(first, *others) if all(a < b for a, b in pairwise(days))]
    return tuple(Day((day,), repeats=True) for day in fitting[0]) if len(fitting) == 1 else None


def _dates(days: tuple[int, ...], months: tuple[int, ...], year: int | None) -> Days:
    return tuple(Day(day=day, month=month, year=year or 0) for month in months for day in days)


def _inside(days: Days, periods: Days) -> Days:
    """ "The first Monday" and "of March" together."""
    return tuple(
        period._replace(weekdays=day.weekdays, day=day.day, nth=day.nth, among=day.among)
        if period.within in (None, Unit.MONTH) or not day.day
        else period._replace(nth=day.day)
        for period in periods
        for day in days
    )


def _moved(days: Days, length: Length, side: str = "after") -> Days | None:
    if length.unit.seconds or length.amount % 1:
        return None
    step = _times(-1 if side == "before" else 1, length)
    return tuple(day._replace(shift=(*day.shift, step)) for day in days)


def _on_weekday(weekday: int, days: Days) -> Days | None:
    fits = len(days) == 1 and days[0].day > 0 and not days[0].weekdays
    return (days[0]._replace(weekdays=(weekday,)),) if fits else None


def _nearest(kind: tuple[int, ...], side: str, days: Days, away: int = 0) -> Days | None:
    """The working day on or before the 15th is the last one among the three days that end with it."""
    step, day = -1 if side == "before" else 1, days[0].day
    among = tuple(day + step * (away + more) for more in range(8 - len(kind)))
    if len(days) > 1 or not all(0 < one <= 28 for one in (day, *among)):
        return None
    return (days[0]._replace(day=0, weekdays=kind, among=among, nth=step),)


def _next_of_kind(kind: tuple[int, ...], side: str, days: Days) -> Days | None:
    is_one_stretch = len(kind) == 1 or kind in GROUPS.values()
    if days[0].repeats and days[0].day and is_one_stretch:
        return _nearest(kind, side, days, away=1)
    return _moved(days, Length(1, Unit.DAY, kind), side)


def _flat(lists: tuple[Days, ...]) -> Days:
    return tuple(chain.from_iterable(lists))


shape("weekday", f"({'|'.join(WEEKDAYS)})", WEEKDAYS.index)
shape("weekdays", f"({'|'.join(WEEKDAYS)})'?s", WEEKDAYS.index)
shape("letters", f"({'|'.join(INITIALS)})", INITIALS.get)
add("initial", {"<letters>": same, "<weekday>": lambda weekday: (weekday,)})
shape("month", f"({'|'.join(MONTHS)})", lambda name: MONTHS.index(name) + 1)
shape("iso", r"(\d{4})[-./](\d\d?)[-./](\d\d?)", lambda y, m, d: Day((), int(d) or 99, int(m) or 99, int(y)))
shape("numeric-date", r"(\d\d?)([/-]|\.(?=\d+\.))(\d\d?)(?:\2(\d{4}|\d\d))?", _numeric_date)
shape("dotted-date", r"(\d\d?)(\.)(\d\d?)()", _numeric_date)
shape("day-number", r"(\d\d?)", lambda day: int(day) or None)
add("month-day", {"the? <ordinal>": same, "the? <day-number>": same})
add("in-year", {",|of|de? <year>": same})
add("any-weekday", {"<weekday>": same, "<weekdays>": same})
add(
    "kind-of-day",
    {
        "<any-weekday>": lambda weekday: (weekday,),
        "<weekday>+ or <weekday>": lambda some, last: (*some, last),
        "{workday|workdays|weekend}": lambda group: GROUPS[group.removesuffix("s")],
    },
)
add("month-place", {"the? <ordinal> day?": same, "<position> day?": same})
add(
    "place",
    {
        "<position>+ <weekdays>": lambda places, day: tuple(
            Day((day,), nth=nth, repeats=True) for nth in places
        ),
        "<position>+ <kind-of-day>": lambda places, kind: tuple(Day(kind, nth=nth) for nth in places),
        "<position>+ day": lambda places: tuple(Day(day=nth) for nth in places),
        "the? <nth>": lambda day: (Day(day=day),),
        "the day <day-number>": lambda day: (Day(day=day),),
        "<position>+ <kind-of-day>? day? among <month-place>+": lambda places, kind, days: tuple(
            Day(kind or ALL_WEEK, nth=nth, among=days) for nth in places
        ),
    },
)
add(
    "place-in-period",
    {
        "<place>": same,
        "<position>": lambda day: (Day(day=day),),
        "the? day? <day-number>": lambda day: (Day(day=day),),
    },
)
add(
    "named-period",
    {
        f"this {PERIOD}": lambda unit: Day(within=Unit(unit), later=0),
        f"the|this? next|coming {PERIOD}": lambda unit: Day(within=Unit(unit), later=1),
        f"the? {PERIOD} following": lambda unit: Day(within=Unit(unit), later=1),
    },
)
add(
    "period",
    {
        f"every|the|a? {PERIOD}": lambda unit: (Day(within=Unit(unit), repeats=True),),
        "<named-period>": lambda period: (period,),
        "{every}? <month>+ <in-year>?": lambda every, months, year: tuple(
            Day(month=month, year=year or 0, repeats=bool(every)) for month in months
        ),
    },
)
add(
    "plain-days",
    {
        "{yesterday|today|tomorrow}": lambda word: (
            TODAY._replace(later=("today", "tomorrow").index(word) if word != "yesterday" else -1),
        ),
        "<weekday>": lambda weekday: (Day((weekday,)),),
        "the? <weekdays> '?": lambda weekday: (Day((weekday,), repeats=True),),
        "the? {workday|workdays|weekends}": lambda group: (
            Day(GROUPS[group.removesuffix("s")], repeats=True),
        ),
        f"from? <any-weekday> {TO} <any-weekday>": _from_to,
        "of the <weekday> until <weekday>": _from_to,
        "de <weekday> at <weekday>": _from_to,
        f"<initial> {TO} <initial>": lambda first, last: (
            _from_to(*first, *last) if len(first + last) == 2 else None
        ),
        "<letters> /|,|and? <initial>+": _by_initials,
        "<initial> / <initial>+": _by_initials,
        "this coming? <weekday>": lambda weekday: (Day((weekday,), later=0),),
        "the? coming <weekday>": lambda weekday: (Day((weekday,), later=1),),
        "the? next <weekday>": lambda weekday: (Day((weekday,), said_next=True),),
        "the? <any-weekday> following": lambda weekday: (Day((weekday,), said_next=True),),
        "<iso>": lambda day: (day,),
        "the? <numeric-date>": lambda day: (day,),
        "the? <dotted-date> .": lambda day: (day,),
        "<month-day>+ of|de|.? <month>+ <in-year>?": _dates,
        "<iso> t": lambda day: (day,),
        "<period> 's <place>": lambda periods, days: _inside(days, periods),
        "<month> -? <month-day> <in-year>?": lambda month, day, year: _dates((day,), (month,), year),
        "<month> <month-day> and <month-day>": lambda month, one, other: _dates((one, other), (month,), None),
        "<day-number> - <month> -? <year>?": lambda day, month, year: _dates((day,), (month,), year),
        "the? end of the {month|quarter|year}": lambda unit: _inside(
            (Day(day=-1),), (Day(within=Unit(unit), later=0),)
        ),
        "the? end of month": lambda: (Day(day=-1),),
        "month -? end": lambda: (Day(day=-1),),
        "<place-in-period>+ of|in|de <period>": lambda places, periods: _inside(_flat(places), periods),
        "the? {starting|start|end} of <period>": lambda edge, periods: _inside(
            (Day(day=-1 if edge == "end" else 1),), periods
        ),
        "<place>": same,
    },
)
add(
    "or-workday",
    {",? or the friday|monday|workday {before|after} if that|it is|falls on? a|the weekend": same},
)
add(
    "one-or-more-days",
    {
        "<plain-days>": same,
        "the? <any-weekday> ,? <plain-days>": _on_weekday,
        "<weekday> <day-number>": lambda weekday, day: (Day((weekday,), day),) if day > 12 else None,
        "the? <unit> {before|after} <one-or-more-days>": lambda unit, side, days: _moved(days, unit, side),
        "<length> {before|after|from} <one-or-more-days>": lambda length, side, days: _moved(
            days, length, side
        ),
        "<length> on? {today|tomorrow}": lambda length, word: (
            _moved((TODAY._replace(later=int(word != "today")),), length)
            if length.unit is Unit.WEEK
            else None
        ),
        "a week on <weekday>": lambda weekday: _moved((Day((weekday,)),), UNITS["week"]),
        "<weekday> week": lambda weekday: _moved((Day((weekday,)),), UNITS["week"]),
        "the 1st|last? <kind-of-day> {before|after} <one-or-more-days>": _next_of_kind,
        "<plain-days> <or-workday>": lambda days, side: _nearest(WORKING_DAYS, side, days),
        "in|after exactly|about|around|like? <length> '|'s? time?": lambda length: _moved((TODAY,), length),
        "<length> from now": lambda length: _moved((TODAY,), length),
    },
)
add(
    "on-days",
    {
        "on? <one-or-more-days>": same,
        "on day <day-number>": lambda day: (Day(day=day),),
        "on a <weekday>": lambda weekday: (Day((weekday,)),),
    },
)
add(
    "days",
    {
        "<on-days>+": lambda lists: None if len(lists) > 1 and lists[0][0].shift else _flat(lists),
        "on <dotted-date>": lambda day: (day,),
    },
)
add("day", {"<one-or-more-days>": lambda days: days[0] if len(days) == 1 else None})
add(
    "span",
    {
        f"<day> {TO} <day>": lambda first, last: (
            first._replace(month=first.month or last.month) if first.day and last.day >= first.day else first,
            last,
        ),
        f"<month-day> {TO} <day>": lambda day, last: (last._replace(day=day), last) if last.month else None,
        f"<day> {TO} <day-number>": lambda first, day: (
            (first, first._replace(day=day)) if 0 < first.day < day else None
        ),
    },
)
add(
    "edge",
    {
        "<day>": lambda day: None if day.repeats and not day.day else day,
        "now": lambda: TODAY,
        "<year>": lambda year: Day(year=year, within=Unit.YEAR),
        "<named-period>": same,
        "<month> <year>?": lambda month, year: Day(month=month, year=year or 0),
    },
)
add(
    "excepted",
    {
        "on|the? <weekend>": lambda _: ((Day(WEEKEND),) * 2,),
        "on? <one-or-more-days> <each-year>?": lambda days, yearly: tuple(
            (day._replace(repeats=day.repeats or bool(yearly)),) * 2 for day in days
        ),
        "from? <span> <each-year>?": lambda span, yearly: (
            tuple(day._replace(repeats=bool(yearly)) for day in span),
        ),
        "in|during? <month>": lambda month: ((Day(month=month),) * 2,),
    },
)
add("weekend", {"weekend": lambda: True})
add("each-year", {"every year": lambda: True})


# Zones


@cache
def cities() -> dict[str, str]:
    zones = (files("tzdata") / "zones").read_text("utf-8").split()
    return {zone.rpartition("/")[2].lower(): zone for zone in zones if "/" in zone and zone[:3] != "Etc"}


shape("zone", r"zone:(.+)", str)
shape("name", r"([a-z]+)", str)


# Clauses


def _repeat(length: Length, per: int = 0) -> Timing | None:
    amount, unit = length.amount, length.unit
    if (per, length) == (7, UNITS["week"]):
        return _repeat(UNITS["day"])
    if length.weekdays:
        return Timing(days=(Day(length.weekdays),), repeats=True, per=per) if amount == 1 else None
    if amount % 1 and unit in (Unit.MINUTE, Unit.HOUR, Unit.DAY):
        smaller = {Unit.MINUTE: (60, Unit.SECOND), Unit.HOUR: (60, Unit.MINUTE), Unit.DAY: (24, Unit.HOUR)}
        return _repeat(Length(round(amount * smaller[unit][0], 6), smaller[unit][1]), per)
    return None if amount % 1 else Timing(unit=unit, every=int(amount) or -1, per=per)


def _on(days: Days, every: bool = False) -> Timing:
    return Timing(days=days, repeats=every or any(day.repeats for day in days))


def _every(days: Days) -> Timing | None:
    """ "Every second Tuesday" may be every other one, or the second of each month."""
    timing, first = _on(days, every=True), days[0]
    if any(not step.weekdays for step in first.shift):
        return None
    if len(days) == 1 and first.nth > 1 and first == Day(first.weekdays, nth=first.nth):
        strided = Timing(days=(Day(first.weekdays),), unit=Unit.WEEK, every=first.nth)
        return timing.but(other_reading=strided)
    return timing


def _in_each_year(spans: tuple[tuple[Day, Day], ...], yearly: bool | None) -> Timing | None:
    are_dates = all(day == Day(day=day.day, month=day.month) and day.month for span in spans for day in span)
    has_range = any(first != last for first, last in spans)
    return Timing(dates=spans, repeats=bool(yearly)) if are_dates and has_range else None


def _delay(length: Length) -> Timing | None:
    seconds = length.unit.seconds or (length.unit is Unit.DAY and length.amount % 1 and DAY_SECONDS)
    return Timing(delay=length.amount * seconds) if seconds and length.amount else None


def _alone(timing: Timing | None) -> Timing | None:
    return timing and timing.but(needs_company=True)


def _from_clock(length: Length, side: str, clock: Clock) -> Timing | None:
    offset = length.amount * length.unit.seconds * (-1 if side == "before" else 1)
    return Timing(times=(clock,), offset=offset) if offset and not clock.bare else None


def _in_city(*names: str | None) -> Timing | None:
    zone = cities().get("_".join(filter(None, names)))
    return Timing(zone=zone, needs_company=True) if zone else None


add("stride", {"other": lambda: 2, "<ordinal>": same})
add("frequency", {"<number> times|x|day": same})
add(
    "and-time",
    {"at <second-pass>": same, "at? <clock>": lambda clock: None if clock.bare and clock.minute else clock},
)
add("second-pass", {"<colon> after the clocks go back": lambda clock: clock._replace(half="24", fold=1)})
add("moment", {"on <day> at <colon>": _pair, "on <day> at <second-pass>": _pair})
add("dates", {"<span>": same, "<day>": lambda day: (day, day)})
add(
    "clause",
    {
        "in|after exactly|about|around|like? <length> '|'s? time?": _delay,
        "in|for? <length> from now": _delay,
        "every <length>": _repeat,
        "every <unit>": _repeat,
        "every <stride> <unit>": lambda stride, unit: (
            _repeat(_times(stride, unit)) if unit.unit is not Unit.DAY or not unit.weekdays else None
        ),
        "every other <on-days>+": lambda days: (
            None if days[0][0].weekdays == WORKING_DAYS else Timing(days=_flat(days), unit=Unit.WEEK, every=2)
        ),
        "every <letters>": lambda days: _on((Day(days),), every=True) if len(days) == 1 else None,
        "every other weekend": lambda: Timing(days=(Day(WEEKEND),), unit=Unit.WEEK, every=2),
        f"every <stride> {PART}": lambda stride, part: Timing(
            times=(Clock(part=part),), unit=Unit.DAY, every=stride
        ),
        f"on? a? {{{'|'.join(ADVERBS)}}} basis?": lambda adverb: _repeat(UNITS[ADVERBS[adverb]]),
        "nightly": lambda: Timing(times=(Clock(part="night"),), unit=Unit.DAY, every=1),
        "biweekly": lambda: Timing(
            unit=Unit.WEEK, every=2, other_reading=Timing(unit=Unit.WEEK, every=1, per=2)
        ),
        "<frequency> a|an|per|every|/ <unit>": lambda per, unit: _repeat(unit, per),
        "<frequency> every <length>": lambda per, length: _repeat(length, per),
        f"<frequency> {{{'|'.join(ADVERBS)}}}": lambda per, adverb: _repeat(UNITS[ADVERBS[adverb]], per),
        "{daily|weekly|monthly} <number> times|x": lambda adverb, per: _repeat(UNITS[ADVERBS[adverb]], per),
        "every day <number> times|x": lambda per: _repeat(UNITS["day"], per),
        "on? every|all <days>": _every,
        "on? every weekend": lambda: _on((Day(WEEKEND),), every=True),
        "at weekends": lambda: _on((Day(WEEKEND),), every=True),
        "whenever it is a? <days>": lambda days: _on(days, every=True),
        "whenever <days> comes": lambda days: _on(days, every=True),
        "every am": lambda: Timing(times=(Clock(part="morning"),), unit=Unit.DAY, every=1),
        "<days> eve": lambda days: _on(days).but(times=(Clock(part="evening"),)),
        "on? <weekday> <day-number> at <clock>": lambda weekday, day, clock: Timing(
            days=(Day((weekday,), day),), times=(clock._replace(bare=False),)
        ),
        "whenever it is <time>": lambda clock: Timing(times=(clock._replace(bare=False),), repeats=True),
        "every <time>+": lambda times: (
            None if times[0].hour is not None else Timing(times=times, unit=Unit.DAY, every=1)
        ),
        "in|on|at? the? {mornings|afternoons|evenings|nights}": lambda parts: Timing(
            times=(Clock(part=parts[:-1]),), repeats=True
        ),
        "on? repeating": lambda: Timing(repeats=True, needs_company=True),
        "on <day> at <second-pass>": lambda day, clock: Timing(moments=((day, clock),)),
        "on <dates>+ <each-year>?": _in_each_year,
        "<moment> and <moment>+": lambda first, others: Timing(moments=(first, *others)),
        "only|at|both? <days> only?": _on,
        "if that is a <kind-of-day>": lambda kind: Timing(
            excepted=tuple((Day((day,)),) * 2 for day in ALL_WEEK if day not in kind), needs_company=True
        ),
        f"on? the {PART} before <days>": lambda part, days: _on(
            _moved(days, UNITS["day"], "before") or days
        ).but(times=(Clock(part=part),)),
        f"this {PART}": lambda part: Timing(days=(TODAY,), times=(Clock(part=part),)),
        f"on? the {PART} of <days>": lambda part, days: _on(days).but(times=(Clock(part=part),)),
        "for|over|during the next|coming <unit>": lambda length: Timing(length=length),
        "during|in? <named-period>": lambda period: Timing(period=period),
        "this <month>": lambda month: Timing(period=Day(month=month), needs_company=True),
        "every <month>+": lambda months: Timing(months=months, repeats=True),
        "at <clock>": lambda clock: Timing(times=(clock,)) if clock.early else None,
        "<window>": lambda window: Timing(window=window, needs_company=True),
        "<listed-time>+": lambda times: Timing(times=times, needs_company=all(clock.bare for clock in times)),
        "when it is <time>": lambda clock: Timing(times=(clock._replace(bare=False),)),
        "<length> {before|after} my|our? <time>": _from_clock,
        "on the hour": lambda: Timing(unit=Unit.HOUR, minutes=(0,)),
        "at? the top of the|every hour": lambda: Timing(unit=Unit.HOUR, minutes=(0,)),
        "on the half hour": lambda: Timing(unit=Unit.HOUR, minutes=(30,)),
        "at? <minutes> to every hour": lambda minutes: Timing(unit=Unit.HOUR, minutes=(60 - minutes,)),
        "at? <past>+ the|every hour": lambda minutes: Timing(unit=Unit.HOUR, minutes=minutes),
        "at <past>+": lambda minutes: Timing(minutes=minutes, needs_company=True),
        "in|during <month>+": lambda months: Timing(months=months, needs_company=True),
        f"in|during|from <month> {TO} <month>": lambda first, last: Timing(
            months=tuple((first + step - 1) % 12 + 1 for step in range((last - first) % 12 + 1)),
            needs_company=True,
        ),
        "in|on {odd|even} week": lambda kind: Timing(weeks=tuple(range(1 + (kind == "even"), 54, 2))),
        "in iso? week <number>+": lambda weeks: Timing(weeks=weeks),
        "which skips the? <nth>? in? <month>+ outside? leap? year?": lambda *_: Timing(
            skips_short_months=True, needs_company=True
        ),
        "or the last day of a shorter month": lambda: Timing(needs_company=True),
        "from|between? <span>": lambda span: Timing(start=span[0], until=span[1]),
        "between <day> and <day>": lambda first, last: Timing(start=first, until=last),
        "starting|start|from from|on|in? <edge> <and-time>? onwards|onward|on?": lambda day, clock: Timing(
            start=day, start_time=clock
        ),
        "starting|start|from from|at? <clock> <day>?": lambda clock, day: Timing(start=day, start_time=clock),
        "starting|start in <length>": lambda length: (
            (days := _moved((TODAY,), length)) and Timing(start=days[0])
        ),
        "until|through <edge> <and-time>? inclusive?": lambda day, clock: Timing(until=day, until_time=clock),
        "until|through <time> <day>?": lambda clock, day: Timing(until=day, until_time=clock),
        "until|through the? end of the {week|month|year}": lambda unit: Timing(
            until=Day(within=Unit(unit), later=0)
        ),
        "for the rest of the|this {day|week|month|year}": lambda unit: Timing(
            until=Day(within=Unit(unit), later=0)
        ),
        "for|over|during the? next|coming? <length>": lambda length: (
            None if length.unit is Unit.QUARTER else Timing(length=length)
        ),
        "for? the? next|coming <number> <weekdays>": lambda count, day: _on((Day((day,)),), every=True).but(
            count=count
        ),
        "for the? next? <number> {mornings|evenings|nights}": lambda count, parts: Timing(
            times=(Clock(part=parts[:-1]),), repeats=True, length=Length(count, Unit.DAY)
        ),
        "for|only|until? <number> more? times|x in? total|all|only?": lambda count: Timing(
            count=count, needs_company=True
        ),
        "<number> <name> in? total": lambda count, _: Timing(count=count),
        "in <day-number>": lambda minutes: Timing(delay=minutes * 60, needs_company=True),
        f"until <clock> today|this {PART}": lambda clock, part: Timing(until_time=_in_part(clock, part)),
        "between now and <time>": lambda clock: Timing(until_time=clock),
        "every quarter of an hour": lambda: _repeat(Length(15, Unit.MINUTE)),
        "at <number> -? <unit> intervals": lambda amount, unit: _repeat(_times(amount, unit)),
        "x <number>": lambda count: Timing(count=count, needs_company=True),
        "stop|stopping|until after <number> times|reminder|runs?": lambda count: Timing(count=count),
        "except|not|but|bar <excepted>+": lambda spans: Timing(excepted=tuple(chain.from_iterable(spans))),
        "except|not <excepted>+ or <excepted>": lambda spans, last: Timing(
            excepted=tuple(chain(*spans, last))
        ),
        "in? <zone> standard|daylight? time?": lambda zone: Timing(zone=zone, needs_company=True),
        "in? <name> <name>? time": _in_city,
        "my|local time": lambda: Timing(needs_company=True),
        "<length>": lambda length: _alone(
            _delay(length) or ((days := _moved((TODAY,), length)) and _on(days)) or None
        ),
    },
)
