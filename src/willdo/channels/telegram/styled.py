"""Text with its styles kept beside it. There is no markup to escape, and it can be cut anywhere."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

LONGEST_MESSAGE = 4_096
"""In UTF-16 units, as Telegram counts."""
MOST_SPANS = 100
# Telegram refuses a message of these alone as empty, and the parts after it would never go.
_BLANK = re.compile(r"[\s\x00-\x1f\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc]*")


@dataclass(frozen=True)
class Span:
    style: str
    """One of Telegram's entity types."""
    start: int
    end: int
    language: str | None = None


@dataclass
class Styled:
    text: str = ""
    spans: list[Span] = field(default_factory=list)

    def write(self, text: str, style: str | None = None, language: str | None = None) -> None:
        start = len(self.text)
        self.text += text
        if style:
            self.mark(style, start, language)

    def mark(self, style: str, start: int, language: str | None = None) -> None:
        """Style all that was written since `start`."""
        self.spans.append(Span(style, start, len(self.text), language))

    def break_lines(self, count: int) -> None:
        if self.text:
            ending = self.text[-count:]
            self.text += "\n" * (count - (len(ending) - len(ending.rstrip("\n"))))

    def extend(self, other: "Styled") -> None:
        shift = len(self.text)
        self.text += other.text
        self.spans += [replace(span, start=span.start + shift, end=span.end + shift) for span in other.spans]

    def parts(self) -> Iterator["Styled"]:
        """Each fits in a message. A style that crosses a cut is in both parts."""
        start = 0
        while start < len(self.text):
            end = self._cut_after(start)
            if not _BLANK.fullmatch(self.text, start, end):
                yield self._between(start, start + len(self.text[start:end].rstrip()))
            start = end

    def _cut_after(self, start: int) -> int:
        room = self.text[start : start + LONGEST_MESSAGE].encode("utf-16-le")[: 2 * LONGEST_MESSAGE]
        fitting = room.decode("utf-16-le", "ignore")
        if start + len(fitting) < len(self.text):
            places = (fitting.rfind(gap, len(fitting) // 2) for gap in ("\n\n", "\n", " "))
            return start + next((place + 1 for place in places if place >= 0), len(fitting))
        return len(self.text)

    def _between(self, start: int, end: int) -> "Styled":
        inside = [
            replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.spans
            if max(span.start, start) < min(span.end, end)
        ]
        return Styled(self.text[start:end], sorted(inside, key=lambda span: span.start)[:MOST_SPANS])


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
