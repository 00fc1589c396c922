"""Passes deltas on across the tries of one request, without showing the same words twice."""

from willdo.core.model import Delta, OnDelta


class Relay:
    def __init__(self, on_delta: OnDelta) -> None:
        self._on_delta = on_delta
        self._shown: list[str] = []
        self._to_repeat = ""

    def new_try(self) -> None:
        self._to_repeat, self._shown = "".join(self._shown) + self._to_repeat, []

    def __call__(self, delta: Delta) -> None:
        if not delta.is_reasoning:
            self._shown.append(delta.text)
            if self._to_repeat:
                delta = Delta(self._unseen(delta.text))
        if delta.text:
            self._on_delta(delta)

    def _unseen(self, text: str) -> str:
        expected, self._to_repeat = self._to_repeat[: len(text)], self._to_repeat[len(text) :]
        if text.startswith(expected):
            return text.removeprefix(expected)
        # What was shown cannot be unsaid, so a reply that goes another way starts a new paragraph.
        self._to_repeat = ""
        return "\n\n" + "".join(self._shown)
