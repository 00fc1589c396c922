"""Grammar of numbers and lengths of time: "two", "an hour and a half", "1h30m"."""

from fractions import Fraction

from willdo.when.parts import DAY_SECONDS, Unit
from willdo.when.phrase.cursor import Cursor, attempt
from willdo.when.phrase.said import Length
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import UNITS

LETTERS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
UNITS_AFTER_A_NUMBER = UNITS | {letter: UNITS[name] for letter, name in LETTERS.items()}
SECONDS = {Unit.DAY: DAY_SECONDS, Unit.WEEK: 7 * DAY_SECONDS}
FRACTIONS = {
    "a? half of? a|an?": Fraction(1, 2),
    "1/2 of? a|an?": Fraction(1, 2),
    "a? quarter of? a|an": Fraction(1, 4),
    "three|3 quarter of a|an": Fraction(3, 4),
    "a? couple of?": Fraction(2),
}


def number(c: Cursor) -> int | None:
    token = c.token(Kind.NUMBER)
    return token.value if token else None


def ordinal(c: Cursor) -> int | None:
    token = c.token(Kind.ORDINAL)
    return token.value if token else None


@attempt
def length(c: Cursor) -> Length | None:
    """One term, or several in falling units: "2 hours and 15 minutes"."""
    if c.peek().kind is Kind.CLOCK and "h" in c.peek().word:
        hours, minutes = c.peek().word.split("h")
        c.at += 1
        c.take("minute")
        return Length(int(hours) * 60 + int(minutes), Unit.MINUTE)
    if not (term := _term(c)):
        return None
    size, unit = term
    while smaller := _smaller_term(c, unit):
        size, unit = size * _ratio(unit, smaller[1]) + smaller[0], smaller[1]
    while size.denominator > 1 and (finer := _finer(unit)):
        size, unit = size * _ratio(unit, finer), finer
    return Length(int(size), unit) if size.denominator == 1 else None


def one_unit(c: Cursor) -> Length | None:
    """A unit with no number before it, as after "every" or "the next"."""
    if c.take("hour and a half"):
        return Length(90, Unit.MINUTE)
    unit = c.pick(UNITS)
    return Length(*unit) if unit else None


@attempt
def _term(c: Cursor) -> tuple[Fraction, Unit] | None:
    size = _quantity(c)
    if size is None:
        return None
    size += Fraction(c.take("and a half"), 2)
    c.take("more")
    if not (unit := c.pick(UNITS_AFTER_A_NUMBER)):
        return None
    size += Fraction(c.take("and a half"), 2)
    return size * unit[0], unit[1]


def _quantity(c: Cursor) -> Fraction | None:
    if c.sees("a? quarter hour"):
        c.take("a? quarter")
        return Fraction(1, 4)
    if c.sees(*FRACTIONS):
        return next(size for pattern, size in FRACTIONS.items() if c.take(pattern))
    if token := c.token(Kind.NUMBER, Kind.DECIMAL):
        return Fraction(token.value if token.kind is Kind.NUMBER else token.word)
    return Fraction(1) if c.take("a|an|another") else None


@attempt
def _smaller_term(c: Cursor, unit: Unit) -> tuple[Fraction, Unit] | None:
    c.take("and|," if unit.seconds else "and")
    term = _term(c)
    return term if term and _ratio(unit, term[1]) > 1 else None


def _finer(unit: Unit) -> Unit | None:
    return {Unit.YEAR: Unit.MONTH, Unit.HOUR: Unit.MINUTE, Unit.MINUTE: Unit.SECOND}.get(unit)


def _ratio(large: Unit, small: Unit) -> int:
    """Zero where the one is no fixed number of the other."""
    if (large, small) == (Unit.YEAR, Unit.MONTH):
        return 12
    return SECONDS.get(large, large.seconds) // (SECONDS.get(small, small.seconds) or 10**9)
