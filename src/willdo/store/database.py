"""Runs queries in transactions off the event loop, and publishes their signals once they commit."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

import sqlalchemy as sa

from willdo.core.clock import Clock, wall_clock
from willdo.store.bus import Bus
from willdo.store.connect import POSTGRES_CONNECTIONS, connect, explain_outages, retry_outages
from willdo.store.connect import StoreDown as StoreDown
from willdo.store.transaction import Tx as Tx

P = ParamSpec("P")
T = TypeVar("T")
SignalRelay: TypeAlias = Callable[[Tx, Sequence[tuple[str, str | None]]], None]
"""Takes a transaction's signals to the other nodes."""
_WRITES_IN_A_COMMIT = 128


@dataclass
class _Write:
    change: Callable[[Tx], Any]
    outcome: asyncio.Future[Any]
    tx: Tx | None = None
    result: Any = None
    error: BaseException | None = None

    def settle(self) -> None:
        if self.outcome.cancelled():
            return
        if self.error:
            self.outcome.set_exception(self.error)
        else:
            self.outcome.set_result(self.result)


class Reader(Protocol):
    """The database as a run's handler has it. A handler writes through its context, which checks the run."""

    async def read(self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T: ...


class Database:
    def __init__(self, url: str, clock: Clock = wall_clock, relay: SignalRelay | None = None) -> None:
        self.engine = connect(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.clock = clock
        self.bus = Bus()
        self.relay = relay
        # SQLite takes one writer at a time, and a queue is fairer and cheaper than its busy loop.
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_CONNECTIONS, "store-write")
        self._readers = ThreadPoolExecutor(2, "store-read") if self.is_sqlite else self._writers
        self._waiting: deque[_Write] = deque()

    async def read(self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def attempt() -> T:
            with self._transaction("BEGIN") as connection:
                return query(Tx(connection, self.clock()), *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, attempt)

    async def write(self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        write = _Write(lambda tx: change(tx, *args, **kwargs), outcome)
        if self.is_sqlite:
            self._waiting.append(write)
            self._writers.submit(self._commit_waiting)
        else:
            self._writers.submit(self._commit, [write])
        return await outcome

    async def write_retrying(
        self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write, waiting out an outage. For work that has been accepted, and is safe to do twice."""
        return await retry_outages(lambda: self.write(change, *args, **kwargs))

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self.engine.dispose()

    def _commit_waiting(self) -> None:
        """Writes that have queued up share a commit, and so one wait for the disk."""
        self._commit([self._waiting.popleft() for _ in range(min(len(self._waiting), _WRITES_IN_A_COMMIT))])

    def _commit(self, writes: list[_Write]) -> None:
        if not (writes := [write for write in writes if not write.outcome.cancelled()]):
            return
        make = self._make if len(writes) == 1 else self._make_apart
        try:
            with self._transaction("BEGIN IMMEDIATE") as connection:
                for write in writes:
                    make(write, connection)
        except BaseException as error:
            for write in writes:
                write.error = error
        for write in writes:
            write.outcome.get_loop().call_soon_threadsafe(self._follow_up, write)

    def _make(self, write: _Write, connection: sa.Connection) -> None:
        write.tx = tx = Tx(connection, self.clock())
        write.result = write.change(tx)
        if self.relay and tx.signals:
            self.relay(tx, list(tx.signals))

    def _make_apart(self, write: _Write, connection: sa.Connection) -> None:
        """One that fails is undone alone, unless SQLite has given up the whole transaction."""
        connection.exec_driver_sql("SAVEPOINT one")
        try:
            with explain_outages():
                self._make(write, connection)
        except BaseException as error:
            if not connection.connection.in_transaction:
                raise
            write.error = error
            connection.exec_driver_sql("ROLLBACK TO one")
        connection.exec_driver_sql("RELEASE one")

    @contextmanager
    def _transaction(self, on_sqlite: str) -> Iterator[sa.Connection]:
        with explain_outages(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(on_sqlite)
            yield connection

    def _follow_up(self, write: _Write) -> None:
        """Also for a caller who was cancelled meanwhile, so that no signal is lost."""
        try:
            if write.tx and not write.error:
                for action in write.tx.afterwards:
                    action()
                for topic, signal in write.tx.signals:
                    self.bus.publish(topic, signal)
        finally:
            write.settle()
