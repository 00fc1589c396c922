"""Grammar of one time on the clock, or a range of two: "7.30pm", "quarter to five", "9 to 5"."""

from willdo.when.phrase.amounts import UNITS_AFTER_A_NUMBER, number
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.halves import in_day_part
from willdo.when.phrase.said import Clock
from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import MONTH_NUMBERS, TIME_WORDS, words

AT = ("at about|around|exactly|approx|roughly|precisely|like|say|~?", "around|round about?", "say")
TO = "to|-|until|through"
MEASURES = words("percent per dollar euro pound degree mph km kg mile st street avenue ave road rd lane main")
NOT_PLURAL = words(
    "as is its this his us yes thanks cheers please unless plus always tomorrows lets works suits"
)


@attempt
def clock(c: Cursor, *, bare: bool) -> Clock | None:
    first = c.peek()
    spoken = _relative_to_hour(c, bare)
    found = spoken or _noon_or_midnight(c) or _digits(c)
    if not found:
        return None
    marked = c.take("oclock|ish", "o ' clock", "o clock")
    glued = c.peek().start == c.peek(-1).end
    half = c.pick({"am": 0, "pm": 12} | ({"a": 0, "p": 12} if glued else {}))
    if half is not None:
        found, marked = _with_meridiem(found, half), True
    elif bare and glued and first.kind is Kind.NUMBER and c.take("h"):
        found, marked = found._replace(exact=True), True
    elif found.exact and (first.kind is Kind.CLOCK or len(first.typed) == 4):
        marked |= c.take("h|hour")
    if part := _own_day_part(c):
        found, marked = in_day_part(found, part), True
    if c.take("after the clocks go back"):
        found = found._replace(fold=1)
    last = c.peek(-1)
    if marked or last.kind not in (Kind.NUMBER, Kind.DECIMAL) or spoken:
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
    may_count_down = not c.peek().typed.isdigit() or (bare and c.peek(-1).word == "at")
    minutes = part_of_hour(c)
    if minutes is None:
        return None
    before = (
        may_count_down
        and minutes in (5, 10, 15, 20, 25)
        and c.take("to|until|of" if c.peek(-1).word == "quarter" else "to|until")
    )
    if not before and not c.take("past|after") and c.peek(-1).word != "half":
        return None
    hour = _noon_or_midnight(c) or (_digits(c) if c.peek().kind is Kind.NUMBER else None)
    if not hour or hour.minute or c.peek().word in UNITS_AFTER_A_NUMBER:
        return None
    return hour._replace(early=minutes) if before else hour._replace(minute=minutes)


@attempt
def part_of_hour(c: Cursor) -> int | None:
    minutes = 15 if c.take("a? quarter") else 30 if c.take("half") else number(c)
    c.take("minute")
    return minutes if minutes is not None and minutes < 60 else None


@attempt
def _own_day_part(c: Cursor) -> str | None:
    found = c.take("in the morning|afternoon|evening|night", "at night")
    return c.peek(-1).word if found and not c.peek(-1).plural else None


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
        opens = opens._replace(exact=opens.exact or opens.hour > 6)
        closes = closes._replace(exact=closes.exact or (closes.hour > 9 and c.peek(-1).kind is Kind.CLOCK))
    return opens, closes
