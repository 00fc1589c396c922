"""What a query is handed: a transaction, its time, and the signals to send once it has committed.

Building a statement costs more than running it, so those that every turn runs are built once, with
parameters, beside their table.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Tx:
    connection: sa.Connection
    now: datetime
    signals: dict[tuple[str, str | None], None] = field(default_factory=dict)
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    """Called on the event loop once this has committed."""

    def execute(self, statement: sa.Executable, values: Any = None) -> sa.CursorResult[Any]:
        return self.connection.execute(statement, values)

    def all(self, record: type[R], statement: sa.Executable, values: Any = None) -> list[R]:
        rows = self.execute(statement, values)
        names = tuple(rows.keys())
        return [record.model_validate(dict(zip(names, row, strict=True))) for row in rows]

    def first(self, record: type[R], statement: sa.Executable, values: Any = None) -> R | None:
        return next(iter(self.all(record, statement, values)), None)

    def insert(self, table: sa.Table) -> Any:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return _insert(self.connection.dialect.name, table)

    def insert_new(self, table: sa.Table, **values: Any) -> bool:
        """Insert a row unless its key is taken, and say whether it was new."""
        return self.execute(_unless_taken(self.insert(table)), values).first() is not None

    def put(self, table: sa.Table, key: tuple[str, ...], /, **values: Any) -> None:
        """Insert a row, or else set these values in the one that has its key."""
        self.execute(_replacing(self.insert(table), key, tuple(values)), values)

    def announce(self, topic: str, signal: str | None = None) -> None:
        self.signals[topic, signal] = None


@cache
def _insert(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def _replacing(insert: Any, key: tuple[str, ...], columns: tuple[str, ...]) -> Any:
    anew = {name: insert.excluded[name] for name in columns if name not in key}
    return insert.on_conflict_do_update(index_elements=key, set_=anew)


@cache
def _unless_taken(insert: Any) -> Any:
    return insert.on_conflict_do_nothing().returning(next(iter(insert.table.primary_key)))
