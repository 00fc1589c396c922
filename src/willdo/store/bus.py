"""Tells listeners that something happened. The database stays the truth; a signal only says to look."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from willdo.store import topics

Listener: TypeAlias = Callable[[Any], None]


class Bus:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = {}

    def publish(self, topic: str, signal: Any = None) -> None:
        for listener in self._listeners.get(topic, ()):
            listener(signal)

    def wake_all(self) -> None:
        """Signals may have been missed, so have every listener look for itself."""
        for topic in self._listeners.keys() - {topics.CLOSING}:
            self.publish(topic)

    def has_listeners(self, topic: str) -> bool:
        return topic in self._listeners

    @contextmanager
    def listening(self, topic: str, listener: Listener) -> Iterator[None]:
        # Lists are replaced, never changed, so that a listener may leave while it is being called.
        self._listeners[topic] = [*self._listeners.get(topic, ()), listener]
        try:
            yield
        finally:
            others = self._listeners.pop(topic).copy()
            others.remove(listener)
            if others:
                self._listeners[topic] = others
