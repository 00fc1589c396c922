"""At temperature 0, a small model that starts to repeat itself goes on until its room runs out."""

import re
from collections import Counter

_TIMES = 5
_STEP = re.compile(r"\w+ = .*\(")
_ENDLESS_NAME = re.compile(r"(?:_[a-z]{1,24}){40}")
_TAIL = 1_000


class Circling:
    """Notices one step written again and again, and a name without end. Other text has cause to recur."""

    def __init__(self) -> None:
        self.is_stuck = False
        self._steps: Counter[str] = Counter()
        self._unfinished: list[str] = []
        self._tail = ""

    def feed(self, text: str) -> None:
        self._tail = self._tail[-_TAIL:] + text
        self.is_stuck |= "_" in text and bool(_ENDLESS_NAME.search(self._tail))
        self._unfinished.append(text)
        if "\n" in text:
            *lines, rest = "".join(self._unfinished).split("\n")
            self._unfinished = [rest]
            for step in filter(_STEP.match, lines):
                self._steps[step] += 1
                self.is_stuck |= self._steps[step] >= _TIMES
