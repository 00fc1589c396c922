"""Where calls are text, a reply in words starts with a label, which is never shown.

An answer can start with any of a thousand words and a call with only a few, so without the label a small
model's likeliest first word is often a tool's name even for a plain question.
"""

LABEL = "Answer:"


class Label:
    def __init__(self, *, expected: bool) -> None:
        self._start: str | None = "" if expected else None

    def feed(self, text: str) -> str:
        """Returns what is known not to be the label."""
        if self._start is None:
            return text
        start = (self._start + text).lstrip()
        self._start = start if LABEL.startswith(start) else None
        return "" if self._start is not None else start.removeprefix(LABEL)

    def release(self) -> str:
        held, self._start = self._start or "", None
        return held.removeprefix(LABEL)
