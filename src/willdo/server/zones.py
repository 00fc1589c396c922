"""Telling the parts that care when a person's zone has changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from willdo.core.config import Config
from willdo.store import people
from willdo.store.database import Tx

ZoneListener: TypeAlias = Callable[[Tx, str, str, str], None]
"""Is given the person, their zone before, and their zone now."""


@dataclass(frozen=True)
class Zones:
    config: Config
    listeners: Sequence[ZoneListener]

    @contextmanager
    def watching(self, tx: Tx, owner: str) -> Iterator[None]:
        before = people.get(tx, owner).zone_under(self.config.settings).key
        yield
        self._tell(tx, people.get(tx, owner), before)

    def default_changed(self, tx: Tx, before: str) -> None:
        for person in people.everyone(tx):
            if not person.zone:
                self._tell(tx, person, before)

    def _tell(self, tx: Tx, person: people.Person, before: str) -> None:
        for listener in self.listeners:
            listener(tx, person.id, before, person.zone_under(self.config.settings).key)
