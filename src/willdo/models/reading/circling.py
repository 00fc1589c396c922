"""At temperature 0, a small model that starts to repeat a step goes on until its room runs out."""

import re
from collections import Counter

_TIMES = 5
_STEP = re.compile(r"\w+ = .*\(")


class Circling:
    """Counts steps that are the same in name and call. Other lines, as in JSON, have good cause to recur."""

    def __init__(self) -> None:
        self.is_stuck = False
        self._steps: Counter[str] = Counter()
        self._unfinished: list[str] = []

    def feed(self, text: str) -> None:
        self._unfinished.append(text)
        if "\n" in text:
            *lines, rest = "".join(self._unfinished).split("\n")
            self._unfinished = [rest]
            for step in filter(_STEP.match, lines):
                self._steps[step] += 1
                self.is_stuck |= self._steps[step] >= _TIMES
