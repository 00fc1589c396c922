"""Grammar of times of day: "at 7.30pm", "quarter to five", "in the evening", "from 9 to 5"."""

from willdo.when.parts import Unit
from willdo.when.phrase.amounts import UNITS_AFTER_A_NUMBER, length, number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.halves import in_day_part
from willdo.when.phrase.said import Clock, Length, Said
from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import DAY_PARTS, MONTH_NUMBERS, TIME_WORDS, table, words

AT = ("at about|around|exactly|approx|roughly|precisely|like|say|~?", "around|round about?")
TO = "to|-|until|through"
PART_NAMES = {name: name for name in DAY_PARTS}
HINTS = table("""
    morning: breakfast; noon: lunch lunchtime; evening: dinner dinnertime supper teatime;
    night: bed bedtime overnight
""")
MEASURES = words("percent per dollar euro pound degree mph km kg mile st street avenue ave road rd lane main")
LOOKING = words("look looking glance stare priced valued capped")
NOT_PLURAL = words("as is its this his us yes thanks cheers please unless plus always tomorrows lets")


@attempt
def times_of_day(c: Cursor) -> Said | None:
    """Without "at", a time must look like one: 9am or 16:30, but not 9."""
    introduced = (c.peek(-1).word not in LOOKING and c.take(*AT)) or _is_expected(c)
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
    follows_day = c.peek(-2 if c.peek(-1).word == "," else -1).word in TIME_WORDS
    return follows_day and c.peek().kind is Kind.DECIMAL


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
def clock(c: Cursor, *, bare: bool) -> Clock | None:
    first = c.peek()
    found = _relative_to_hour(c, bare) or _noon_or_midnight(c) or _digits(c)
    if not found:
        return None
    marked = c.take("oclock", "o ' clock", "o clock")
    glued = c.peek().start == c.peek(-1).end
    half = c.pick({"am": 0, "pm": 12} | ({"a": 0, "p": 12} if glued else {}))
    if half is not None:
        found, marked = _with_meridiem(found, half), True
    elif found.exact and (first.kind is Kind.CLOCK or len(first.typed) == 4):
        marked |= c.take("h|hour")
    if part := _own_day_part(c):
        found, marked = in_day_part(found, part), True
    if c.take("after the clocks go back"):
        found = found._replace(fold=1)
    last = c.peek(-1)
    if (
        marked
        or last.kind not in (Kind.NUMBER, Kind.DECIMAL)
        or found.early
        or c.peek(-2).word in ("half", "past")
    ):
        return found
    return found if bare and not _is_counted(c) else None


def _with_meridiem(found: Clock, half: int) -> Clock:
    """13am stays impossible, as hour 99, for the assembler to refuse."""
    if found.hour > 12:
        return found if half else found._replace(hour=99)
    return found._replace(hour=found.hour % 12 + half, exact=True)


def _is_counted(c: Cursor) -> bool:
    """Whether the number just read counts or names something, as in "3 options" or "10 Downing Street"."""
    after = c.peek()
    if (
        after.word in UNITS_AFTER_A_NUMBER
        or after.word in ("time", "x")
        or {after.word, c.peek(1).word} & MEASURES
    ):
        return True
    if after.word in MONTH_NUMBERS:
        return c.peek(1).kind not in (Kind.NUMBER, Kind.ORDINAL)
    looks_plural = after.word.endswith("s") and not after.word.endswith(("ss", "'s", "us"))
    return after.is_plain_word and looks_plural and after.word not in NOT_PLURAL


@attempt
def _digits(c: Cursor) -> Clock | None:
    token = c.token(Kind.CLOCK, Kind.DECIMAL, Kind.NUMBER)
    fields = _fields(token, c) if token else None
    if not token or not fields:
        return None
    hour, *rest = map(int, fields)
    military = "h" in token.word if token.kind is Kind.CLOCK else token.value >= 1000
    exact = hour > 12 or fields[0].startswith("0") or military
    minute, second = [*rest, 0, 0][:2]
    return Clock(hour, minute, second, exact)


def _fields(token: Token, c: Cursor) -> list[str] | None:
    if token.kind is not Kind.NUMBER:
        fields = token.word.replace("h", ":").replace(".", ":").split(":")
        return fields if 0 < len(fields[0]) <= 2 and len(fields[1]) == 2 else None
    if token.typed.isdigit() and len(token.typed) > 2:
        plausible = len(token.typed) == 4 or (len(token.typed) == 3 and token.value % 100 in (15, 30, 45))
        return [token.typed[:-2], token.typed[-2:]] if plausible or c.sees("am|pm") else None
    if token.value > 24 and not c.sees("am|pm|oclock"):
        return None
    return [token.typed if token.typed.isdigit() else str(token.value), str(_spoken_minutes(c, token) or 0)]


@attempt
def _spoken_minutes(c: Cursor, hour: Token) -> int | None:
    """Seven thirty, seven oh five, 7 30 pm."""
    least = 1 if c.take("oh|o") else 10
    minutes = c.token(Kind.NUMBER)
    if not minutes or not least <= minutes.value < 60:
        return None
    return minutes.value if (hour.typed.isalpha() and minutes.typed.isalpha()) or c.sees("am|pm") else None


def _noon_or_midnight(c: Cursor) -> Clock | None:
    if c.take("12|twelve|12:00? oclock? noon", "mid day", "high noon"):
        return Clock(12)
    return Clock(0) if c.take("12|twelve|12:00? oclock? midnight", "mid night") else None


@attempt
def _relative_to_hour(c: Cursor, bare: bool) -> Clock | None:
    """Half past six, quarter to five, ten past noon, half six; but "9 to 5" is a range."""
    spelled = not c.peek().typed.isdigit()
    minutes = _part_of_hour(c)
    if minutes is None:
        return None
    before = (spelled or (bare and minutes in (5, 10, 20, 25) and c.peek(-2).word == "at")) and c.take(
        "to|until"
    )
    if not before and not c.take("past|after") and c.peek(-1).word != "half":
        return None
    hour = _noon_or_midnight(c) or (_digits(c) if c.peek().kind is Kind.NUMBER else None)
    if not hour or hour.minute or c.peek().word in UNITS_AFTER_A_NUMBER:
        return None
    return hour._replace(early=minutes) if before else hour._replace(minute=minutes)


@attempt
def _part_of_hour(c: Cursor) -> int | None:
    minutes = 15 if c.take("a? quarter") else 30 if c.take("half") else number(c)
    c.take("minute")
    return minutes if minutes is not None and minutes < 60 else None


@attempt
def _own_day_part(c: Cursor) -> str | None:
    return (
        c.peek(-1).word
        if c.take("in the morning|afternoon|evening|night", "at night") and not c.peek(-1).plural
        else None
    )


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
    introduced = c.take("at|after|before|around|with|over")
    named = c.peek().word.endswith(("time", "night"))
    hint = c.pick(HINTS) if introduced or named else None
    c.take("time")
    return Said(hint=hint) if hint else None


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
def clock_range(c: Cursor, *, between: bool = False) -> tuple[Clock, Clock] | None:
    at = c.at
    opens = _digits(c) if c.peek(1).word == "to" and c.peek().kind is Kind.NUMBER else clock(c, bare=True)
    if not opens or not c.take(f"{TO}|and" if between else TO):
        return None
    closes = clock(c, bare=True)
    if not closes:
        return None
    digital = all(token.word not in TIME_WORDS for token in c.tokens[at : c.at])
    if digital and (opens.exact or closes.exact):
        # One end on the 24-hour clock puts the other on it: 10:00 to 23:30.
        closes_too = closes.hour > 9 and c.peek(-1).kind is Kind.CLOCK
        return opens._replace(exact=opens.exact or opens.hour > 6), closes._replace(
            exact=closes.exact or closes_too
        )
    return opens, closes


@attempt
def past_the_hour(c: Cursor) -> Said | None:
    """On the hour; at quarter past; at :15 and :45; at 10 and 40 minutes past the hour."""
    start = c.at
    marks = c.series(_mark)
    said = {token.word for token in c.tokens[start : c.at]}
    if not marks or not (
        said & {"past", "to", "hour", "minute", "after"} or any(word[0] == ":" for word in said)
    ):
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
    introduced = c.take("at|on the?") or c.peek(-1).word in ("and", ",")
    if c.peek().kind is Kind.CLOCK and c.peek().word.startswith(":"):
        minute = int(c.peek().word[1:3])
        c.at += 1
        c.take("past|of the|every hour", "past")
        return minute
    if c.take("minute"):
        return number(c)
    minutes = _part_of_hour(c)
    if minutes is None:
        return None
    if c.take("past|after the|every hour", "past"):
        return minutes
    if c.take("to|before the|every hour") or (introduced and c.peek(-1).word == "quarter" and c.take("to")):
        return 60 - minutes
    return minutes if introduced and c.sees("and|,") else None


@attempt
def _bare_minutes(c: Cursor) -> Length | None:
    """Wake me up in 20."""
    size = number(c) if c.peek(-2).word in ("me", "up") and c.peek(-1).word == "in" else None
    return (
        Length(size, Unit.MINUTE)
        if size and size <= 90 and not size % 5 and c.peek().word in ("to", "")
        else None
    )


@attempt
def delay(c: Cursor) -> Said | None:
    """In 20 minutes; two hours from now; a 10 minute timer; half an hour before."""
    introduced = c.take("in|after about|around|exactly|like|roughly|approx|just|say|~?")
    introduced |= c.peek(-1).word in ("timer", "alarm", "reminder") and c.take("for")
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
