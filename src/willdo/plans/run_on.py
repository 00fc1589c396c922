"""Small models often do all that was asked, and then invent steps for the tools that are left over."""

import re

from willdo.tools.words import terms

HEADING = re.compile(r"^Step \d+:(.*)$", re.MULTILINE)
_ASSIGNED = re.compile(r"^(\w+) *=", re.MULTILINE)
_QUOTED_TEXT = re.compile(r"""(?<!f)("[^"\n]*"|'[^'\n]*')""")


def without_run_on(reply: str, request: str) -> str:
    """The reply up to the first invented step. The examples head each step with words of the request.

    Dropping a wanted step is worse than keeping an unwanted one, so every sign must be there: the steps so
    far quote the request through to its end, the next one does not, and nothing after uses a result.
    """
    asked = terms(request)
    for heading in HEADING.finditer(reply):
        if _share(terms(heading[1]), asked) < 0.5:
            before, after = reply[: heading.start()], reply[heading.start() :]
            return before if _covers(before, asked) and not _builds_on(after, before, asked) else reply
    return reply


def _covers(steps: str, asked: list[str]) -> bool:
    written = terms(steps)
    return bool(asked) and _share(asked, written) >= 0.75 and not set(asked[-2:]).isdisjoint(written)


def _builds_on(after: str, before: str, asked: list[str]) -> bool:
    """Whether the later steps use an earlier result, or a word of the request that the earlier ones left."""
    code = _QUOTED_TEXT.sub("", HEADING.sub("", after))
    uses_result = set(_ASSIGNED.findall(before)) & set(re.findall(r"\w+\b(?! *=[^=])", code))
    return bool(uses_result or (set(asked) - set(terms(before))) & set(terms(after)))


def _share(some: list[str], among: list[str]) -> float:
    return len(set(some) & set(among)) / len(set(some)) if some else 1.0
