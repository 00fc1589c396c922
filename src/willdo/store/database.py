"""Runs queries in transactions off the event loop, and publishes their signals once they commit.

Building a statement costs more than running it, so those that every turn runs are built once, with
parameters, beside their table.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel

from willdo.core.clock import Clock, wall_clock
from willdo.store import topics
from willdo.store.bus import Bus
from willdo.store.connect import POSTGRES_CONNECTIONS, connect, outages_explained
from willdo.store.connect import StoreDown as StoreDown

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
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

    def announce(self, topic: str, signal: str | None = None) -> None:
        self.signals[topic, signal] = None


class Database:
    def __init__(self, url: str, clock: Clock = wall_clock) -> None:
        self.engine = connect(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.clock = clock
        self.bus = Bus()
        self.relay: Callable[[Tx, Sequence[tuple[str, str | None]]], None] | None = None
        """Takes a transaction's signals to other nodes, where there are any."""
        # SQLite takes one writer at a time, and a queue is fairer and cheaper than its busy loop.
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_CONNECTIONS, "store-write")
        self._readers = ThreadPoolExecutor(2, "store-read") if self.is_sqlite else self._writers

    async def read(self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(lambda tx: query(tx, *args, **kwargs), writes=False)

    async def write(self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(lambda tx: change(tx, *args, **kwargs), writes=True)

    async def insist(self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Write, waiting out an outage. For work that has been accepted, and is safe to do twice."""
        while True:
            try:
                return await self.write(change, *args, **kwargs)
            except StoreDown as error:
                log.warning("%s", error)
                await asyncio.sleep(1)

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self.engine.dispose()

    def _submit(self, work: Callable[[Tx], T], writes: bool) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        threads = self._writers if writes else self._readers
        return loop.run_in_executor(threads, self._attempt, work, writes, loop)

    def _attempt(self, work: Callable[[Tx], T], writes: bool, loop: asyncio.AbstractEventLoop) -> T:
        """Signals are sent from this thread, so that a caller who was cancelled meanwhile loses none."""
        try:
            tx, result = self._transact(work, writes)
        except StoreDown:
            if writes:
                loop.call_soon_threadsafe(self.bus.publish, topics.IN_DOUBT)
            raise
        if tx.signals or tx.afterwards:
            loop.call_soon_threadsafe(self._follow_up, tx)
        return result

    def _transact(self, work: Callable[[Tx], T], writes: bool) -> tuple[Tx, T]:
        with outages_explained(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            tx = Tx(connection, self.clock())
            result = work(tx)
            if self.relay and tx.signals:
                self.relay(tx, list(tx.signals))
        return tx, result

    def _follow_up(self, tx: Tx) -> None:
        for action in tx.afterwards:
            action()
        for topic, signal in tx.signals:
            self.bus.publish(topic, signal)


@cache
def _insert(dialect: str, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def _unless_taken(insert: Any) -> Any:
    return insert.on_conflict_do_nothing().returning(next(iter(insert.table.primary_key)))
