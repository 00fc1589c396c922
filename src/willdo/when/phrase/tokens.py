"""Text into tokens, each in the grammar's spelling and with its place in the text."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from willdo.when.phrase.vocabulary import (
    CARDINALS,
    FUNCTION_WORDS,
    MONTH_NUMBERS,
    ORDINALS,
    TIME_WORDS,
    UNITS,
    WEEKDAY_NUMBERS,
    standard_form,
    words,
)


class Kind(Enum):
    WORD = auto()
    NUMBER = auto()
    ORDINAL = auto()
    DECIMAL = auto()
    CLOCK = auto()
    DATE = auto()
    ZONE = auto()
    CRON = auto()
    RRULE = auto()
    MARK = auto()
    NAME = auto()  # an address, a path, an identifier or a quotation: never part of a schedule


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    word: str
    typed: str
    start: int
    end: int
    value: int = 0
    plural: bool = False

    @property
    def is_time_like(self) -> bool:
        return self.word in TIME_WORDS or self.kind not in (Kind.WORD, Kind.MARK, Kind.NAME)

    @property
    def is_plain_word(self) -> bool:
        return self.kind in (Kind.WORD, Kind.NAME) and self.word not in TIME_WORDS

    @property
    def is_content(self) -> bool:
        """A plain word that may be a noun or a verb."""
        return self.is_plain_word and self.word not in FUNCTION_WORDS


NOTHING = Token(Kind.MARK, "", "", 0, 0)
_DAYS = "mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_CRON = rf"(?:[\d*][\d*/,-]*(?<!,) +){{2}}(?:[\d*l][\d*/,-]*) +(?:[\d*/,-]|{_DAYS})+ +(?:[\d*/,#l-]|{_DAYS})+"
_PATTERN = rf"""(?x)
    (?P<RRULE>(?:dtstart\S+\s+)?(?:rrule:)?(?:[a-z]{{4,10}}=[\w,+-]+;){{0,9}}freq=[\w=;,+-]*\w(?:\s+(?:exdate|dtstart)\S+)*)
  | (?P<CRON>(?<![\w*/,-])(?:(?<=cron\ )|(?=[^*]{{0,80}}\*)){_CRON.replace(" ", "[ ]")}(?<![,-])(?![\w*])
      | @(?:hourly|daily|weekly|monthly|yearly|annually|midnight)\b)
  | (?P<ZONE>(?:africa|america|asia|atlantic|australia|europe|indian|pacific|etc|us)/[\w/+-]+
      | (?:utc|gmt)\ ?[+-]\ ?\d\d?(?::?\d\d)?)
  | (?P<DATE>\d{{4}}[-/]\d\d?[-/]\d\d?(?:t(?=\d))? | \d\d?/\d\d?(?:/\d{{2,4}})?(?![\d:]|\ ?[ap]m)
      | \d\d?[.-]\d\d?[.-]\d{{4}})
  | (?P<MERIDIEM>[ap]\.m\b\.?)
  | (?P<NAME>https?://\S*[\w/] | [$£€\#]\d[\w.,]*(?<![.,]) | \d+(?:\.\d+)?\ ?[%°] | \d+(?:\.\d+){{2,}}
      | \d+(?:,\d{{3}})+\b | [a-z]\w*(?:[.@_][a-z\d]\w+)+ | [a-z]{{1,5}}-\d{{3,}}
      | i\.e\. | e\.g\. | \d:\d(?!\d) | \d{{7,}})
  | (?P<CLOCK>(?:\d\d?|(?<!\w)):\d\d(?::\d\d)?(?!\d) | \d\d?h\d\d(?![\dm]))
  | (?P<DECIMAL>\d{{1,6}}\.\d{{1,6}})
  | (?P<ORDINAL>\d{{1,3}}(?:st|nd|rd|th)\b)
  | (?P<SLANG>2(?:day|nite|night|mor+ow?|mrw)\b)
  | (?P<NUMBER>\d{{1,6}})
  | (?P<WORD>q\d\b | [^\W\d_]+(?:'[a-z]+)?)
  | (?P<MARK>\n | \S)
"""
_QUOTED = r"""(?<!\w)(?:"[^"]*"|`[^`]*`|'[^']*')(?!\w)"""
_LOOKALIKE_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u00a0\t\u0130", "''\"\"---  I")
_RANGE_ENDS = frozenset({*WEEKDAY_NUMBERS, *MONTH_NUMBERS}) | words("noon midnight am pm")
_KINDS = {kind.name: kind for kind in Kind}
_SUFFIXES = TIME_WORDS | words("h m s d w a p x ish t z to time")


def tokenize(text: str) -> list[Token]:
    lowered = text.translate(_LOOKALIKE_MARKS).lower()
    found = [token for match in re.finditer(_PATTERN, lowered) for token in _tokens(match)]
    return _join_numbers(_drop_marks(_join_names(_fold_quotes(found, lowered))))


def _tokens(match: re.Match[str]) -> list[Token]:
    typed, group = match[0], str(match.lastgroup)
    token = Token(_KINDS.get(group, Kind.WORD), typed, typed, *match.span())
    if group in ("NUMBER", "ORDINAL"):
        return [replace(token, value=int(typed.rstrip("stndrh")))]
    if group not in ("WORD", "MARK", "SLANG", "MERIDIEM"):
        return [token]
    word, plural = standard_form(typed.replace(".", "") if group == "MERIDIEM" else typed)
    if word in CARDINALS:
        return [replace(token, kind=Kind.NUMBER, word=word, value=CARDINALS[word])]
    if word in ORDINALS and not plural and typed != "sec":
        return [replace(token, kind=Kind.ORDINAL, word=word, value=ORDINALS[word])]
    if word == typed:
        return [token]
    return [Token(Kind.WORD, part, typed, token.start, token.end, plural=plural) for part in word.split()]


def _fold_quotes(tokens: list[Token], text: str) -> list[Token]:
    """A quotation is one token, unless it is the whole text or holds a cron line or an RRULE."""
    for quote in re.finditer(_QUOTED, text):
        inside = [i for i, token in enumerate(tokens) if quote.start() <= token.start < quote.end()]
        kept = [tokens[i] for i in inside[1:-1]]
        if not any(token.kind in (Kind.CRON, Kind.RRULE) for token in kept) and quote[0] != text.strip():
            kept = [Token(Kind.NAME, quote[0], quote[0], *quote.span())]
        if inside:
            tokens[inside[0] : inside[-1] + 1] = kept
    return tokens


def _join_names(tokens: list[Token]) -> list[Token]:
    """Letters glued to digits are a name (5k, s3, mp4), unless they spell a time (9am, 1h30m, jan4)."""
    joined: list[Token] = []
    for token in tokens:
        last = joined[-1] if joined else NOTHING
        glued = last.end == token.start and last.typed[-1:].isalnum() and token.typed[0].isalnum()
        letters = token if token.kind is Kind.WORD else last
        if (
            glued
            and (last.kind is Kind.NAME or letters.word not in _SUFFIXES | {"at"})
            and last.kind in _GLUED
        ):
            typed = last.typed + token.typed
            joined[-1] = Token(Kind.NAME, typed, typed, last.start, token.end)
        else:
            joined.append(token)
    return joined


_GLUED = (Kind.WORD, Kind.NAME, Kind.NUMBER, Kind.DECIMAL)


def _drop_marks(tokens: list[Token]) -> list[Token]:
    """Drop the dot of "Jan." and the hyphens of "second-to-last". Those of a range (mon-fri, 9-5) stay."""
    padded = [NOTHING, *tokens, NOTHING]
    return [
        token
        for before, token, after in zip(padded, tokens, padded[2:], strict=False)
        if not (token.word == "-" and before.end + 1 == after.start and _is_compound(before, after))
        and not (token.word == "." and _is_short_form(before) and not after.is_plain_word)
    ]


def _is_short_form(token: Token) -> bool:
    return token.word in TIME_WORDS and len(token.typed) < min(len(token.word), 6)


def _is_compound(before: Token, after: Token) -> bool:
    if before.kind is Kind.NUMBER and before.typed.isalpha() and before.value >= 20:
        return True
    return after.typed.isalpha() and (after.word in UNITS or not {before.word, after.word} & _RANGE_ENDS)


def _join_numbers(tokens: list[Token]) -> list[Token]:
    """Twenty five, twenty first."""
    joined: list[Token] = []
    for token, after in zip(tokens, [*tokens[1:], NOTHING], strict=False):
        last = joined[-1] if joined else NOTHING
        tens = last.word in CARDINALS and last.value in range(20, 100, 10)
        is_unit = token.word == "second" and after.word not in ("of", "at", "day", "", *MONTH_NUMBERS)
        if tens and token.typed.isalpha() and 0 < token.value < 10 and not is_unit:
            total = last.value + token.value
            joined[-1] = replace(token, word=str(total), start=last.start, value=total)
        else:
            joined.append(token)
    return joined
