"""Grammar of hours and minutes as they pass: "from 9 to 5", "at quarter past", "in 20 minutes"."""

from willdo.when.parts import Unit
from willdo.when.phrase.amounts import length, number
from willdo.when.phrase.clocks import clock_range, part_of_hour
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Length, Said
from willdo.when.phrase.tokens import Kind


@attempt
def window(c: Cursor) -> Said | None:
    c.take("only")
    between = c.take("between the? hour? of?")
    introduced = between or c.take("from", "during")
    found = clock_range(c, between=between)
    if not found:
        return None
    c.take("inclusive", "only")
    evident = introduced or any(end.exact for end in found) or not c.peek().is_plain_word or c.sees("to|on")
    return Said(window=found) if evident or c.peek(-4).is_time_like or c.peek(-4).word == "," else None


@attempt
def past_the_hour(c: Cursor) -> Said | None:
    """On the hour; at quarter past; at :15 and :45; at 10 and 40 minutes past the hour."""
    start = c.at
    marks = c.series(_mark)
    said = {token.word for token in c.tokens[start : c.at]}
    evident = said & {"past", "to", "hour", "minute", "after"} or any(word[0] == ":" for word in said)
    if not marks or not evident:
        return None
    if c.peek(-1).word in ("past", "to") and (c.peek().kind is Kind.NUMBER or c.sees("noon|midnight")):
        return None
    return Said(minutes=tuple(marks), repeats="every" in said)


@attempt
def _mark(c: Cursor) -> int | None:
    if c.take("on the half hour?", "at? the? bottom of the|every hour"):
        return 30
    if c.take("on the hour", "at? the? top|start of the|every hour"):
        return 0
    introduced = c.take("at|on the?", "every") or c.peek(-1).word in ("and", ",")
    if c.peek().kind is Kind.CLOCK and c.peek().word.startswith(":"):
        minute = int(c.peek().word[1:3])
        c.at += 1
        c.take("past|of the|every hour", "past")
        return minute
    if c.take("minute"):
        return number(c)
    minutes = part_of_hour(c)
    if minutes is None:
        return None
    if c.take("past|after the|every hour", "past"):
        return minutes
    if c.take("to|before the|every hour") or (introduced and c.peek(-1).word == "quarter" and c.take("to")):
        return 60 - minutes
    return minutes if introduced and c.sees("and|,") else None


@attempt
def delay(c: Cursor) -> Said | None:
    """In 20 minutes; two hours from now; a 10 minute timer; half an hour before."""
    introduced = c.take("in|after about|around|exactly|like|roughly|approx|just|say|~?")
    introduced |= c.peek(-1).word in ("timer", "alarm", "reminder") and c.take("for")
    introduced |= c.peek(-1).word == "timer"
    found = length(c) or (_bare_minutes(c) if introduced else None)
    if not found or not found.unit.seconds:
        return None
    if not introduced and c.take("ago"):
        return Said(past=True)
    if not introduced and c.take("before|earlier|beforehand|early|prior to?", "ahead of?", "in advance"):
        return Said(lead=found.seconds)
    if not (c.take("from now", "'? time") or introduced or c.sees("timer")):
        return None
    c.take("or so")
    return Said(delay=found.seconds) if found.size else Said(past=True)


@attempt
def _bare_minutes(c: Cursor) -> Length | None:
    """Wake me up in 20."""
    size = number(c) if c.peek(-2).word in ("me", "up") and c.peek(-1).word == "in" else None
    return (
        Length(size, Unit.MINUTE)
        if size and size <= 90 and not size % 5 and c.peek().word in ("to", "")
        else None
    )
