"""Text into the grammar's words, each with its place in the text.

Paths, addresses, file names and quoted text become the one word `_`, so nothing in them is read as time.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from willdo.when.parts import MONTHS, WEEKDAYS
from willdo.when.phrase.language import CODES, ENGLISH, HAN, Language, fold, language
from willdo.when.phrase.notation import notations
from willdo.when.phrase.patterns import words
from willdo.when.phrase.timing import Timing

OTHER = "_"
OTHER_NUMBER = "_9"
"""It begins with a digit, as "500mg" does."""

_DIGITS = "一二三四五六七八九"
_CHUNK = re.compile(
    rf"""(?P<opaque>"[^"]*"|“[^”]*”|„[^“”]*[“”]|«[^»]*»|「[^」]*」|`[^`]*`
        |(?<!\w)'(?!(?<=\d\ ')\d\d\b)[^']+'(?!\w)
        |(?:\b[a-z]{{2,10}}://|\b[a-z]:\\|(?<![^\s({HAN}])[~.]*/(?=[\w.]))[^\s{HAN}]*[^\s.,;:!?){HAN}])
    |(?P<zone>\b(?:(?:utc|gmt)(?:\ ?[+-]\ ?\d\d?(?::?\d\d)?(?!\w))?
        |(?:africa|america|asia|atlantic|australia|europe|indian|pacific|etc|us)/[\w/+-]+)(?![\w/]|\.\w))
    |(?<=[周期拜週])[{_DIGITS}]|[{_DIGITS}]?十[{_DIGITS}]?|[{HAN}]|\b(?:[dlmj]|qu)'(?=[a-z])
    |(?:[^\s,;()!?"{HAN}]|(?<=\d),(?=\d{{3}}\b))*[^\s,;()!?".:'{HAN}]|\n|\S""",
    re.X,
)
_PIECE = re.compile(
    r"""\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[./]\d\d?[./](?:\d{4}|\d\d)|\d\d?-\d\d?-\d{4}|\d\d?/\d\d?(?![\d:])
    |\d{0,2}(?::\d\d){1,2}|\d*\.\d+|\d+(?:st|nd|rd|th)\b|\d+|'\d\d|[ap]\.m|[a-z]+(?:'[a-z]+)?|[-/@&+~½¼¾]""",
    re.X | re.A,
)
_MISTYPED_COLON = re.compile(r"(?<=\d);(?=[0-5]\d)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=5 )")
_JOINED = words("am pm a p h m s d w t x z f r ish to at mo tu we th fr sa su half past quarter an hour day")
_JOINED |= words("minute week month year noon midnight second morning evening night tomorrow today")
_JOINED |= {*WEEKDAYS, *MONTHS, *(f"{day}s" for day in WEEKDAYS)}
_OFTEN_MISTYPED = words("""
    every each today night daily weekly monthly hourly tomorrow tonight morning afternoon
    evening midnight minute minutes hours
    weeks month months weekday weekdays weekend weekends everyday remind reminder except until starting
    january february august september october november december
""") | {day + plural for day in WEEKDAYS for plural in ("", "s")}
_SOME_DAY = re.compile(r"\w{2,}days?|(?:mon|tue|wed|thu|fri|sat|sun)s|tomm?[or]{2,}w?")
_INITIALS = re.compile(r"(?=...)(m)?(tu?(?!h))?(w)?(th|r)?(f)?(?<=[hrf])")
_IDIOMS = {"1:1": OTHER, "|": "-", "->": "-", "24/7": "often", "7/7": "often"} | {
    f"q{number}": "someday" for number in "1234"
}
_GLUED = re.compile(rf"(on|every|next|this)?(tomorrow|today|tonight|{'|'.join(WEEKDAYS)})(at)?")
_SMALL_WORDS = words("the a an to at on in for of de and or my me about that if what not someday am")
_COMMON_ENGLISH = words("""
    it is with from this next mo tu we th fr sa su h day week month hour minute every today
    tomorrow morning evening night noon daily weekly monthly hourly am pm -am -pm check call send
    second quarter year weekend
""") | {*_SMALL_WORDS, *WEEKDAYS, *MONTHS}


class Token(NamedTuple):
    word: str
    start: int
    end: int
    notation: Timing | None = None


@lru_cache(maxsize=8)
def tokenize(text: str) -> tuple[str, tuple[Token, ...]]:
    """In the language that knows most of the words, and that language's code."""
    english = _tokens(text, language(ENGLISH))
    if any(token.word in ("remind-me", "wake-me") for token in english):
        return ENGLISH, english
    readings = {code: english if code == ENGLISH else _tokens(text, language(code)) for code in CODES}
    code = max(readings, key=lambda code: _known_letters(text, readings[code], code))
    return code, readings[code]


def language_of(text: str) -> str:
    return tokenize(text)[0]


def _known_letters(text: str, tokens: tuple[Token, ...], code: str) -> int:
    """A small word counts for little, since "die", "pour" and "an" are English too."""
    meanings = _COMMON_ENGLISH.union(language(code).phrases.values())
    known = [
        token
        for token in tokens
        if not token.word.startswith((OTHER, "zone:", "notation"))
        and (code != ENGLISH or token.word in meanings)
    ]
    large = {(start, end) for word, start, end, _ in known if word not in _SMALL_WORDS}
    if code == ENGLISH:
        # "Minuten" is German before it is a slip for "minutes".
        large = {span for span in large if fold(text[slice(*span)]) not in _foreign_words()}
    small = {(start, end) for _, start, end, _ in known} - large
    return len(small) + sum(letter.isalpha() for start, end in large for letter in text[start:end])


@cache
def _foreign_words() -> frozenset[str]:
    foreign = frozenset[str]().union(*(language(code).words for code in CODES if code != ENGLISH))
    return foreign - language(ENGLISH).words - _COMMON_ENGLISH - _OFTEN_MISTYPED


def _tokens(text: str, table: Language) -> tuple[Token, ...]:
    folded, pieces, at = _MISTYPED_COLON.sub(":", fold(text)), list[Token](), 0
    if table.code != ENGLISH:
        folded = _DECIMAL_COMMA.sub(".", folded)
    for start, end, timing in [*sorted(notations(text), key=lambda found: found[0]), (len(text), 0, None)]:
        if start >= at:
            for chunk in _CHUNK.finditer(folded, at, start):
                pieces += _pieces(chunk, table)
            pieces += [Token("notation", start, end, timing)] if timing else []
            at = end
    return tuple(_as_spoken(_translated(pieces, table), text))


def _pieces(chunk: re.Match[str], table: Language) -> list[Token]:
    """A chunk such as "mon-fri" or "2h15m" is taken apart only if every piece of it is about time."""
    text, (start, end) = chunk[0], chunk.span()
    if chunk.lastgroup:
        return [Token(OTHER if chunk["opaque"] else f"zone:{text}", start, end)]
    if "十" in text:
        tens, _, ones = (table.numbers.get(part) for part in text.partition("十"))
        return [Token(f"{tens or 1}{ones or 0}", start, end)]
    if text in _IDIOMS:
        return [Token(_IDIOMS[text], start, end)]
    glued = _GLUED.fullmatch(text) or (
        text.startswith(("mt", "mw", "tw", "tuw")) and _INITIALS.fullmatch(text)
    )
    if glued and table.code == ENGLISH and text not in table.words:
        return [
            Token(glued[part], start + glued.start(part), start + glued.end(part))
            for part in range(1, len(glued.groups()) + 1)
            if glued[part]
        ]
    if len(text) == 1 or text in table.words or re.fullmatch(r"[^\W\d_]+('[a-z]*)?", text):
        return [Token(table.numbers.get(text) or _respelled(text, table), start, end)]
    if short := re.fullmatch(r"(\d\d?(?::\d\d)?)([ap])", text):
        return [Token(short[1], start, end - 1), Token(f"-{short[2]}m", end - 1, end)]
    found = list(_PIECE.finditer(text))
    letters = [piece[0] for piece in found if piece[0][0].isalpha()]
    if (
        "".join(piece[0] for piece in found) == text
        and not re.search(r"\d{10}|^[-/].*[a-z]|[-/]$|\.\d+\.\d+\.", text)
        and all(word in table.words or word in _JOINED for word in letters)
        and ("/" not in text or all(len(word) < 6 or "day" in word[3:] for word in letters))
    ):
        return [
            Token(table.numbers.get(one[0], one[0]), start + one.start(), start + one.end()) for one in found
        ]
    return [Token(OTHER_NUMBER if text[0].isdigit() and text[-1].isalnum() else OTHER, start, end)]


def _respelled(word: str, table: Language) -> str:
    if (
        table.code != ENGLISH
        or word in table.words
        or word in _OFTEN_MISTYPED
        or len(word) < 3
        or "'" in word
    ):
        return word
    if len(word) > 3 and (meant := [one for one in _OFTEN_MISTYPED if _is_slip(word, one)]):
        return min(meant, key=lambda one: (one[-1] != word[-1], len(one), one))
    return (
        "someday"
        if _SOME_DAY.fullmatch(word) and word not in ("today", "yesterday", "workday", "workdays")
        else word
    )


def _is_slip(typed: str, meant: str) -> bool:
    """Two letters swapped, or one dropped or doubled. In a long word, any one wrong or extra letter too."""
    if (
        abs(len(typed) - len(meant)) > 1
        or typed[0] != meant[0]
        or typed in (f"{meant}s", meant.removesuffix("s"))
    ):
        return False
    at = next((at for at, pair in enumerate(zip(typed, meant, strict=False)) if pair[0] != pair[1]), -1)
    if at < 0:
        return len(typed) < len(meant) or typed[-1] == meant[-1]
    rest, wanted, is_long = typed[at:], meant[at:], len(meant) > 6 and not meant.endswith(("ing", "er"))
    return (
        rest in (wanted[1:], wanted[1:2] + wanted[0] + wanted[2:], meant[at - 1 :])
        or (is_long and rest[1:] in (wanted, wanted[1:]))
    ) and (typed, meant) != ("staring", "starting")


def _translated(pieces: list[Token], table: Language) -> Iterator[Token]:
    at = 0
    while at < len(pieces):
        size, meaning = _longest_phrase(pieces, at, table)
        if size:
            yield from (Token(word, pieces[at].start, pieces[at + size - 1].end) for word in meaning.split())
        else:
            yield from _unlisted(pieces[at], table)
        at += size or 1


def _unlisted(piece: Token, table: Language) -> Iterator[Token]:
    word = piece.word
    if table.code == ENGLISH or piece.notation or not word[0].isalpha() or word.startswith("zone:"):
        yield piece
        return
    # German joins a day to its part, as in "Freitagabend".
    halves = (
        [table.phrases.get((half,), "") for half in (word[:at], word[at:])] for at in range(6, len(word))
    )
    meanings = next((pair for pair in halves if pair[0].removesuffix("s") in WEEKDAYS and pair[1]), [OTHER])
    yield from (piece._replace(word=word) for meaning in meanings for word in meaning.split())


def _longest_phrase(pieces: list[Token], start: int, table: Language) -> tuple[int, str]:
    best = 0, ""
    open_phrases: list[tuple[tuple[str, ...], tuple[str, ...]]] = [((), ())]
    for size, (word, *_) in enumerate(pieces[start : start + 8], 1):
        wild = [((*key, "#"), (*numbers, word)) for key, numbers in open_phrases if word.isdecimal()]
        exact = [((*key, word), numbers) for key, numbers in open_phrases]
        if not (open_phrases := [one for one in wild + exact if one[0] in table.beginnings]):
            break
        for key, numbers in open_phrases:
            if meaning := table.phrases.get(key):
                best = (
                    size,
                    re.sub(r"(weekday|month):(\d+)", _name, meaning.replace("#", "{}").format(*numbers)),
                )
    return best


def _name(numbered: re.Match[str]) -> str:
    names = dict(enumerate(WEEKDAYS if numbered[1] == "weekday" else MONTHS, 1))
    return names.get(int(numbered[2]), "someday")


def _as_spoken(tokens: Iterator[Token], text: str) -> list[Token]:
    """ "Twenty five" and "twenty-first" are one number each, and an "um" or a repeated "at" is nothing."""
    joined: list[Token] = []
    for token in (one for one in tokens if one.word != "(pause)"):
        word = "2nd" if token.word == "second" and joined and joined[-1].word in ("20", "-") else token.word
        back = 2 if joined and joined[-1].word == "-" else 1
        tens = joined[-back] if len(joined) >= back else token
        spelled = text[tens.start].isalpha() and text[token.start].isalpha() and tens.start < token.start
        if spelled and re.fullmatch(r"[2-9]0", tens.word) and re.fullmatch(r"[1-9](st|nd|rd|th)?", word):
            joined[-back:] = [Token(tens.word[0] + word, tens.start, token.end)]
        elif word in ("at", "every", "remind-me") and joined and joined[-1].word == word:
            joined[-1] = joined[-1]._replace(end=token.end)
        else:
            joined.append(token)
    return joined
