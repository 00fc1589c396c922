"""Texts, and the changes between them, as Markdown for a person who has to approve them."""

import re
import unicodedata
from difflib import unified_diff
from itertools import takewhile

_CONTEXT_LINES = 3
_MOST_LINES_MATCHED = 2_000


def diff(old: str, new: str) -> list[str]:
    """The lines of a unified diff, without its two headings."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    start = max(_lines_in_common(before, after) - _CONTEXT_LINES, 0)
    before, after = before[start:], after[start:]
    end = max(_lines_in_common(before[::-1], after[::-1]) - _CONTEXT_LINES, 0)
    before, after = before[: len(before) - end], after[: len(after) - end]
    if min(len(before), len(after)) <= _MOST_LINES_MATCHED:
        lines = list(unified_diff(before, after, lineterm="", n=_CONTEXT_LINES))[2:]
    else:
        # Matching lines takes quadratic time, so a long stretch is shown as replaced whole.
        lines = [f"@@ -1,{len(before)} +1,{len(after)} @@", *(f"-{one}" for one in before)]
        lines += [f"+{one}" for one in after]

    def counted_from_the_top(heading: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), heading)

    return [counted_from_the_top(line) if line.startswith("@@") else line for line in lines]


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{''.join(map(_visible, text.rstrip()))}\n{fence}"


def _lines_in_common(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _visible(character: str) -> str:
    """Control characters can hide code, or show it in another order than it runs."""
    is_hidden = unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in "\n\t"
    return character.encode("unicode_escape").decode() if is_hidden else character
