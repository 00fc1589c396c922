"""Tools' own names (`server.tool`) and the ones that providers accept (`server__tool`)."""

import re
from collections.abc import Iterable

from willdo.core.model import Request
from willdo.core.values import derived_id

_LONGEST = 64


class WireNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._wire: dict[str, str] = {}
        self._own: dict[str, str] = {}
        # Names that need no change choose first, so that a collision never takes one's own name away.
        for name in sorted(set(names), key=lambda name: (_plain(name) != name, name)):
            wire = _plain(name)
            if not 0 < len(wire) <= _LONGEST or wire in self._own:
                wire = f"{wire[: _LONGEST - 9]}_{derived_id(name)[:8]}"
            self._wire[name], self._own[wire] = wire, name

    @classmethod
    def of(cls, request: Request) -> "WireNames":
        called = [call.name for message in request.messages for call in message.tool_calls]
        return cls([*(tool.name for tool in request.tools), *called])

    def wire(self, name: str) -> str:
        return self._wire[name]

    def own(self, written: str) -> str:
        """The tool that a model means, whether or not it was offered."""
        for name in written, written.removeprefix("functions."):
            if name in self._own or name in self._wire:
                return self._own.get(name, name)
        return written.replace("__", ".", 1)


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.replace(".", "__"))
