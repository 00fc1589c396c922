"""Tells reasoning in `<think>` tags from the answer, however the tags are split over chunks."""

from collections.abc import Callable
from enum import Enum, auto

_OPEN, _CLOSE = "<think>", "</think>"


class _Place(Enum):
    START = auto()
    THOUGHT = auto()
    ANSWER = auto()
    AFTER_THOUGHT = auto()


class Thoughts:
    """Some chat templates write the opening tag themselves, so that only the closing one arrives.

    That shows only once the reasoning has passed for an answer, and `take_back` is called. `presumed` says
    that this model has done it before.
    """

    def __init__(
        self,
        think: Callable[[str], None],
        answer: Callable[[str], None],
        take_back: Callable[[], None],
        *,
        presumed: bool,
    ) -> None:
        self.presumed = presumed
        self.opened_unseen = False
        self._think, self._answer, self._take_back = think, answer, take_back
        self._place = _Place.START
        self._pending = ""
        self._previous = ""

    @property
    def wrongly_presumed(self) -> bool:
        return self.presumed and self._place is _Place.THOUGHT

    def feed(self, text: str) -> None:
        text, self._pending = self._pending + text, ""
        if self._place is _Place.START:
            self._start(text)
        elif self._place is _Place.AFTER_THOUGHT:
            self._answer(text)
        elif "<" in text:
            self._look_for_close(text)
        else:
            self._pass_on(text)

    def finish(self) -> None:
        self._pass_on(self._pending)

    def _start(self, text: str) -> None:
        text = text.lstrip()
        if text.startswith(_OPEN):
            self._place, self.presumed = _Place.THOUGHT, False
            self.feed(text.removeprefix(_OPEN))
        elif _OPEN.startswith(text):
            self._pending = text
        else:
            self._place = _Place.THOUGHT if self.presumed else _Place.ANSWER
            self.feed(text)

    def _look_for_close(self, text: str) -> None:
        before, closed, after = text.partition(_CLOSE)
        tail = text[text.rindex("<") :]
        if not closed and (_CLOSE.startswith(tail) or _OPEN.startswith(tail)):
            before, self._pending = text.removesuffix(tail), tail
        quoted = closed and (before or self._previous).endswith(("`", '"', "'")) and after[:1] != "\n"
        if self._place is _Place.ANSWER and (quoted or _OPEN in before):
            # An answer that speaks of the tags.
            self._place, self._pending = _Place.AFTER_THOUGHT, ""
            self._answer(text)
        elif closed:
            self._close(before)
            self._answer(after)
        else:
            self._pass_on(before)

    def _close(self, last_thought: str) -> None:
        self.opened_unseen = self.presumed or self._place is _Place.ANSWER
        if self._place is _Place.ANSWER:
            self._take_back()
        self._think(last_thought)
        self._place = _Place.AFTER_THOUGHT

    def _pass_on(self, text: str) -> None:
        self._previous = text or self._previous
        (self._think if self._place is _Place.THOUGHT else self._answer)(text)
