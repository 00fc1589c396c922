"""The tables in `languages/`, which turn each language's words into the grammar's."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ENGLISH = "en"
CODES = (ENGLISH, "de", "fr", "es", "zh")
HAN = "\u4e00-\u9fff"
_PLAIN_MARKS = dict(zip("\u2019\u2018\u2013\u2014\u2212。、¿¡", "''---.,  ", strict=True))
"""Quotes, dashes and stops that Unicode's own normal form leaves as they are."""
_ENTRY_WORD = re.compile(rf"[{HAN}]|(?:[dlmj]|qu)'|[ap]\.m|[^\W\d{HAN}]+(?:'\w+)?|\d+|\S")


@dataclass(frozen=True)
class Language:
    code: str
    numbers: dict[str, str]
    phrases: dict[tuple[str, ...], str]
    """Words as they are written, to the grammar's words. `#` carries a number across."""
    beginnings: frozenset[tuple[str, ...]]
    words: frozenset[str]
    sentences: dict[str, str]
    """How a schedule is confirmed."""


@cache
def language(code: str) -> Language:
    table = tomllib.loads((Path(__file__).parent / "languages" / f"{code}.toml").read_text("utf-8"))
    phrases = {
        tuple(_ENTRY_WORD.findall(written)): meaning
        for meaning, spellings in table["words"].items()
        for written in fold(spellings).split("|")
    }
    numbers = {
        word: str(number)
        for first, words in table["numbers"].items()
        for number, spellings in enumerate(fold(words).split(), int(first))
        for word in spellings.split("|")
    }
    beginnings = frozenset(phrase[:size] for phrase in phrases for size in range(1, len(phrase) + 1))
    words = frozenset(numbers).union(*phrases)
    return Language(code, numbers, phrases, beginnings, words, table.get("sentences", {}))


def fold(text: str) -> str:
    """In lower case and without accents. Each character stays one character, so places are kept."""
    if text.isascii():
        return text.lower()
    return "".join(_PLAIN_MARKS.get(one) or _base_letter(one) for one in text)


def _base_letter(character: str) -> str:
    if unicodedata.category(character) == "No":
        return character  # "½" must not become "1".
    return unicodedata.normalize("NFKD", character)[0].lower()[0]
