"""Keeps text out of the stream from the point where it may be a call, and lets all else through at once."""

import re
from collections.abc import Iterable

TAGS = ("<tool_call>", "<tool_calls>", "<|python_tag|>", "[TOOL_CALLS]")
_JSON_KEYS = (
    "name",
    "tool",
    "tool_name",
    "function",
    "tool_calls",
    "type",
    "id",
    "arguments",
    "parameters",
    "args",
)
_OBJECTS = tuple(f"{{{key}:" for key in _JSON_KEYS)
_CANDIDATE = re.compile(r"^|[<{\[`]", re.MULTILINE)
_WRAPPING = re.compile(r"\s*(?:```\w*|`{1,2})?\s*\[?\s*")
_PADDING = re.compile(r"""[\s"']""")
_LOOKAHEAD = 200


class Holdback:
    def __init__(self, tool_names: Iterable[str]) -> None:
        self._call_lines = tuple(f"{name}(" for name in tool_names)
        self._held: list[str] = []
        self._undecided = ""
        self._previous = "\n"

    def feed(self, text: str) -> str:
        """Returns what can be shown now."""
        if self._held:
            self._held.append(text)
            return ""
        text = self._previous + self._undecided + text
        end, self._undecided = len(text), ""
        for candidate in _CANDIDATE.finditer(text, 1):
            start = candidate.start()
            opens = self._opens_call(text[start : start + _LOOKAHEAD], text[start - 1] == "\n")
            if opens:
                end, self._held = start, [text[start:]]
                break
            if opens is None and len(text) - start < _LOOKAHEAD:
                end, self._undecided = start, text[start:]
                break
        self._previous = text[end - 1]
        return text[1:end]

    def release(self) -> str:
        return "".join(self._held) + self._undecided

    def _opens_call(self, text: str, starts_line: bool) -> bool | None:
        """None while it is too early to say."""
        inner = _WRAPPING.sub("", text, count=1)
        trials = [(text.lstrip(), TAGS), (inner, TAGS), (_PADDING.sub("", inner), _OBJECTS)]
        if starts_line:
            trials.append((inner, self._call_lines))
        if any(written.startswith(openers) for written, openers in trials):
            return True
        return (
            None if any(one.startswith(written) for written, openers in trials for one in openers) else False
        )
