"""Grammar of the times in a day: "at 8 and 5pm", "every evening", "after dinner"."""

from willdo.when.phrase.clocks import AT, clock
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Clock, Said
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import DAY_PARTS, TIME_WORDS, table, words

PART_NAMES = {name: name for name in DAY_PARTS}
HINTS = table("""
    morning: breakfast; noon: lunch lunchtime; evening: dinner dinnertime supper teatime;
    night: bed bedtime overnight
""")
LOOKING = words("look looking glance stare priced valued capped")


@attempt
def times_of_day(c: Cursor) -> Said | None:
    """Without "at", a time must look like one: 9am or 16:30, but not 9."""
    introduced = (c.peek(-1).word not in LOOKING and c.take(*AT)) or _is_expected(c)
    if not introduced and c.peek(-1).word in ("me", "know", "", ".", ","):
        introduced = c.take("when|once it's", "when|once it is|hits|turns", "when|once it gets to")
    first = c.at
    clocks = c.series(lambda c: _listed_clock(c, introduced or c.at > first))
    if not clocks:
        return None
    c.take("sharp|ish|exactly", "on the dot", "or so", "- ish")
    return Said(clocks=tuple(clocks))


def _is_expected(c: Cursor) -> bool:
    """An alarm for 6; Saturday, 9.30; 8 tonight."""
    earlier = {c.peek(-back).word for back in range(2, 5)}
    if c.peek(1).word == "tonight" or (c.peek(1).word == "this" and c.peek(2).word in DAY_PARTS):
        return not c.peek(-1).is_content
    if c.peek(-1).word == "for":
        return bool(earlier & {"alarm", "reminder", "set"})
    if c.peek(-1).word in DAY_PARTS:
        return not c.peek(1).is_content
    before = c.peek(-2 if c.peek(-1).word == "," else -1).word
    return (before in TIME_WORDS or before in HINTS) and c.peek().kind is Kind.DECIMAL


@attempt
def _listed_clock(c: Cursor, bare: bool) -> Clock | None:
    after_comma, at = c.peek(-1).word == ",", c.at
    introduced = c.take(*AT)
    found = clock(c, bare=bare or introduced or _leads_a_list(c))
    # In "at 9, 10 pushups" the second number is no time.
    counts = after_comma and c.at == at + 1 and c.peek(-1).kind is Kind.NUMBER and not c.sees(",|and")
    return None if counts else found


def _leads_a_list(c: Cursor) -> bool:
    return c.peek(1).word in ("and", ",") and c.peek(3).word in ("am", "pm") and not c.peek(-1).is_plain_word


@attempt
def day_parts(c: Cursor) -> Said | None:
    every = c.take("every single?")
    if not every and c.take("first thing in the morning", "first thing"):
        return Said(parts=("morning",))
    if c.take("in the am|pm"):
        return Said(parts=("morning" if c.peek(-1).word == "am" else "afternoon",))
    parts = c.series(_day_part)
    if not parts or (not every and set(parts) <= {"noon", "midnight"}):
        return None
    return Said(parts=tuple(parts), repeats=every or c.peek(-1).plural)


@attempt
def _day_part(c: Cursor) -> str | None:
    c.take("in|during the", "at|every|on")
    return c.pick(PART_NAMES)


@attempt
def time_hint(c: Cursor) -> Said | None:
    if c.take(
        "in? the? early|mid|late morning|afternoon|evening|night",
        "early|late in|at the? morning|afternoon|evening|night",
    ):
        return Said(hint=c.peek(-1).word)
    introduced = c.take("at|after|before|around|with|over")
    named = c.peek().word.endswith(("time", "night"))
    hint = c.pick(HINTS) if introduced or named else None
    c.take("time")
    return Said(hint=hint) if hint else None
