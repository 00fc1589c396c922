"""Text as the terms that search compares."""

import re
from functools import lru_cache

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]{2,40}")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = """
    a about after again all also am an and any are as at be been before being both but by can could did do
    does each eg etc finally first for from had has have he hello her here hey hi his how if in into is it
    its just lastly let like ll me my need next no not of ok okay on once or our please re she should so
    some such than
    thank thanks that the their them then there these they this those to too up us ve very want was we were
    what when where whether which who why will with would yes you your
"""
_STOP_WORDS = frozenset(_FILLER.split())


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, with `camelCase` and `snake_case` taken apart."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    return [_stem(word) for word in words if word not in _STOP_WORDS]


def spaced(name: str) -> str:
    """A name such as `git.getLog` as plain words."""
    return " ".join(re.split(r"[\W_]+", _CAMEL_HUMP.sub(" ", name).casefold()))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    import snowballstemmer

    # A stemmer keeps state, and indexes are built on other threads, so none is shared.
    return str(snowballstemmer.stemmer("english").stemWord(word))
