"""The words of a request that are worth searching for."""

import re

from willdo.tools.words import terms

_WORD = re.compile(r"[^\W_]{2,60}")
_MOST_WORDS = 16
_CHARACTERS_AT_EACH_END = 1_000


def search_words(text: str) -> list[str]:
    """A long request says what it wants at its start or its end, and its longer words are the rarer."""
    ends = f"{text[:_CHARACTERS_AT_EACH_END]} {text[-_CHARACTERS_AT_EACH_END:]}"
    words = [word for word in dict.fromkeys(_WORD.findall(ends.lower())) if not word.isalpha() or terms(word)]
    return sorted(words, key=len, reverse=True)[:_MOST_WORDS]
