"""Grammar of repetition: "every 2 hours", "every other Tuesday", "twice a day", cron and RRULE."""

from dataclasses import replace

from willdo.when.parts import Unit
from willdo.when.phrase.amounts import length, number, one_unit, ordinal
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Length, Said
from willdo.when.phrase.sets import month_set, weekday_set
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import DAY_PARTS, FREQUENCIES, UNITS, WEEKDAY_NUMBERS
from willdo.when.phrase.written import calendar_date

REPEATED = {"once": 1, "twice": 2, "thrice": 3}
CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


@attempt
def every_length(c: Cursor) -> Said | None:
    if c.take("at") and (size := length(c)) and c.take("interval|intervals"):
        return _repeating(size)
    if c.take("on? alternate"):
        return _every_nth(c, 2)
    if c.take("7|seven day a week", "every day of the week|year", "on all day"):
        return _repeating(Length(1, Unit.DAY))
    if not c.take("every and every", "once|on? every single?", "once in every?"):
        return None
    if size := length(c):
        return _repeating(size)
    is_unit = c.sees("second") and not c.peek(1).is_time_like
    nth = 2 if c.take("other|alternate") else 1 if is_unit else ordinal(c) or number(c)
    return _every_nth(c, 1 if nth is None else nth)


def _every_nth(c: Cursor, nth: int) -> Said | None:
    by_rank = c.peek(-1).kind is Kind.ORDINAL
    if one := one_unit(c):
        return _repeating(Length(nth * one.size, one.unit))
    if nth > 1 and c.peek().word in DAY_PARTS:
        c.at += 1
        return Said(repeats=True, stride=Length(nth, Unit.DAY), parts=(c.peek(-1).word,))
    named = c.peek().word in WEEKDAY_NUMBERS or c.sees("weekend")
    if nth > 1 and named and not by_rank and (weekdays := weekday_set(c)):
        return Said(repeats=True, stride=Length(nth, Unit.WEEK), weekdays=weekdays)
    return None


def _repeating(size: Length) -> Said:
    return Said(repeats=True, interval=size) if size.unit.seconds else Said(repeats=True, stride=size)


@attempt
def frequency(c: Cursor) -> Said | None:
    """Daily; on a weekly basis; once a month; three times a day."""
    if c.take("half hourly"):
        return _repeating(Length(30, Unit.MINUTE))
    times = _n_times(c)
    if times and c.take("a|an|per|every|/") and (unit := c.pick(UNITS)):
        return replace(_repeating(Length(*unit)), each_period=times)
    basis = c.take("on a|an")
    word = c.peek().word
    size = c.pick(FREQUENCIES)
    if not size or (basis and not c.take("basis|schedule|cadence")):
        return None
    return replace(
        _repeating(Length(*size)),
        each_period=times or c.pick(REPEATED) or 0,
        parts=("night",) if word == "nightly" else (),
    )


@attempt
def _n_times(c: Cursor) -> int | None:
    if times := c.pick(REPEATED):
        return times
    times = number(c)
    return times if c.take("time|x") else None


@attempt
def on_weekdays(c: Cursor) -> Said | None:
    """Weekdays that repeat. One plain "Friday" is a date, and another rule reads it."""
    start = c.at
    every = c.take("on? every|all single?")
    if not every and c.take("during|throughout the working? week"):
        return Said(repeats=True, weekdays=(0, 1, 2, 3, 4))
    if not every:
        c.take("on|at|from|during|over the?")
    weekdays = weekday_set(c)
    if not weekdays:
        return None
    read = c.tokens[start : c.at]
    habitual = any(token.plural or token.word in ("weekday", "/", "-", "to", "through") for token in read)
    if not (every or habitual or len(weekdays) > 2):
        return (
            Said(weekdays=weekdays) if read[0].word in ("on", "at") and read[-1].word == "weekend" else None
        )
    night = ("night",) if any(token.word == "weeknight" for token in read) else ()
    c.take("only")
    return Said(repeats=True, weekdays=weekdays, parts=night)


@attempt
def every_date(c: Cursor) -> Said | None:
    """Every 29 February; every Friday the 13th; every March."""
    if not c.take("on? every"):
        return None
    weekday = c.pick(WEEKDAY_NUMBERS)
    if dates := c.series(lambda c: calendar_date(c, introduced=weekday is not None)):
        only = () if weekday is None else (weekday,)
        return Said(repeats=True, on=tuple(dates), only_weekdays=only)
    months = month_set(c) if weekday is None else None
    return Said(repeats=True, months=months) if months else None


@attempt
def notation(c: Cursor) -> Said | None:
    """A cron line or an RRULE, with the words that introduce it and the gloss that `describe` adds."""
    c.take("on|with|using|at|per? the|this|a? cron|crontab|rrule? schedule|expression|line|rule|job? :?")
    token = c.token(Kind.CRON, Kind.RRULE)
    if not token:
        return None
    if token.kind is Kind.RRULE:
        return Said(repeats=True, rrule=token.word)
    if c.sees("( at|every"):
        closing = (index for index in range(c.at, len(c.tokens)) if c.tokens[index].word == ")")
        c.at = next(closing, c.at - 1) + 1
    return Said(repeats=True, cron=CRON_NAMES.get(token.word, token.word))


@attempt
def thereafter(c: Cursor) -> Said | None:
    """Makes the date beside it the start, as in "tomorrow and then every day"."""
    bare = c.sees("after") and c.peek(1).word in (",", "remind", "to", ".", "")
    found = c.take("after that", "thereafter|afterwards", "from then on") or (bare and c.take("after"))
    return Said(thereafter=True) if found or (c.sees("then every|daily") and c.take("then")) else None


@attempt
def open_ended(c: Cursor) -> Said | None:
    """Words that only say that there is no start or end."""
    found = c.take(
        "from now on|onwards|onward",
        "from here on out?",
        "starting from? right? now|immediately",
        "going forward|forwards",
        "until further notice",
        "until i say|tell you? to? stop|otherwise|so",
        "until i cancel|stop it|you?",
        "forever|indefinitely",
        "without fail",
        "around the clock",
        "all year round|long?",
    )
    return Said() if found else None
