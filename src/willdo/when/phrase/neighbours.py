"""Whether an unread word beside a schedule changes what the schedule means."""

from itertools import takewhile

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.message import BREAKS
from willdo.when.phrase.places import PLACES, city_zone
from willdo.when.phrase.surroundings import LEADERS
from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import (
    DETERMINERS,
    OCCASIONS,
    TIME_WORDS,
    UNITS,
    VAGUE_TIMES,
    words,
)

NUMERALS = (Kind.NUMBER, Kind.DECIMAL, Kind.ORDINAL)
NOT_BEFORE = words("""
    before after by since or not other alternate most some certain several few odd even last next first early
    late mid half bi semi past than within until between except every per penultimate following previous
""")
NOT_AFTER = words("half next or unless except until ago later earlier early late between timezone")
EVENT_LINKS = words("on at in during before after around over through throughout from starting by when once")
HARMLESS = (
    "in case|chat|here",
    "on|by|in|through|over email|mail|text|telegram|slack|sms",
    "on my phone",
    "before i forget",
    "when i'm|we're away|off|out",
    "at least|all",
    "or so",
    "when|whenever you get|have|can",
    "whenever|when|if there is one",
)
NARROWING = (
    "but only|not",
    "and a half",
    "and then? again",
    "and then at|on|in|every",
    "that|which falls|fall|comes|follows|lands|isn't",
    "only if|when",
    "when|while|once i|i'm|we|the|it",
)


def opens_a_time(c: Cursor) -> bool:
    token = c.peek()
    timely = (token.is_time_like or token.word in NOT_AFTER) and not c.peek(1).is_content
    return (
        timely
        or token.word in VAGUE_TIMES | {"until", "unless", "except"}
        or (token.word in EVENT_LINKS and not c.sees(*HARMLESS))
    )


def qualifies_next(c: Cursor) -> bool:
    """Most Mondays; by Friday; the week on Monday."""
    token, before = c.peek(), c.peek(-1)
    if token.word in VAGUE_TIMES and token.word not in ("sometime", "later"):
        return before.word not in DETERMINERS
    if c.peek(1).word not in LEADERS:
        return token.word in NOT_BEFORE or (token.kind in NUMERALS and not before.is_plain_word)
    counted = before.value or {before.word, c.peek(-2).word} & DETERMINERS or before.is_content
    return token.word in ("or", "not", "except") or (token.word in UNITS and not counted)


def qualifies_previous(c: Cursor, slots: set[str]) -> bool:
    """At 5 or 6; tomorrow before lunch; every day during term; 9am Narnia time."""
    token, following = c.peek(), c.peek(1)
    touching = c.peek(-1).kind is not Kind.MARK
    if c.sees(*HARMLESS):
        return False
    if token.kind in NUMERALS:
        untimed = not slots & {"clocks", "interval", "delay"}
        may_be_hour = touching and untimed and token.value <= 24 and not following.word.endswith("s")
        may_be_count = not touching and "repeats" in slots and c.peek(2).word in BREAKS | {""}
        return may_be_hour or may_be_count or not following.is_content
    if c.sees("and|to|-|/") and following.kind in NUMERALS:
        return not c.peek(2).is_content
    if c.sees(*NARROWING):
        return True
    if token.word in EVENT_LINKS:
        return _names_an_occasion(c, slots)
    if token.word in NOT_AFTER or token.word in VAGUE_TIMES or (touching and token.word in UNITS):
        return True
    return touching and bool(slots & {"clocks", "window"}) and _names_a_zone(c)


def _names_an_occasion(c: Cursor, slots: set[str]) -> bool:
    link, timed = c.peek().word, bool(slots & {"clocks", "delay"})
    coming = list(takewhile(_continues_a_noun, (c.peek(ahead) for ahead in range(1, 4))))
    if link in ("before", "after", "at", "around", "by"):
        return bool(coming) and (coming[0].is_time_like or not (timed or link == "by"))
    if link == "from":
        return any(token.is_time_like for token in coming)
    if link == "in" and coming and timed and coming[0].word not in DETERMINERS:
        return coming[0].word in OCCASIONS or bool(PLACES.get(coming[0].word) or city_zone(coming[0].word))
    return any(token.word in OCCASIONS | VAGUE_TIMES | TIME_WORDS for token in coming)


def _continues_a_noun(token: Token) -> bool:
    return token.kind is not Kind.MARK and token.word not in LEADERS | {"to"}


def _names_a_zone(c: Cursor) -> bool:
    verbs = words("to log track check tell it's take make spend that about find record submit enter")
    named = c.peek().word not in verbs and c.peek(1).word not in DETERMINERS
    return named and "time" in (c.peek(1).word, c.peek(2).word) and not c.peek(1).plural
