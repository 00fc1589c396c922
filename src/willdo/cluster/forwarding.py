"""Brings a run's live events to a watcher on another node. They travel only while someone there asks."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import get_args

from pydantic import TypeAdapter
from pydantic_core import to_json

from willdo.core.events import CallChanged, Event
from willdo.core.values import as_text, new_id
from willdo.runs.worker import Worker
from willdo.store import topics
from willdo.store.bus import Listener
from willdo.store.database import Database, Tx

_WANTED = "events_wanted"
_UNWANTED = "events_unwanted"
_ASK_EVERY_SECONDS = 10
_LONGEST_RESULT = 20_000
_EVENTS = {kind.__name__: TypeAdapter[Event](kind) for kind in get_args(Event)}


class Forwarding:
    def __init__(self, db: Database, worker: Worker) -> None:
        self._db = db
        self._worker = worker
        self._outgoing: list[tuple[str, str]] = []
        self._has_outgoing = asyncio.Event()
        self._forwarded: dict[str, tuple[ExitStack, asyncio.TimerHandle]] = {}

    @contextmanager
    def from_elsewhere(self, run_id: str, listener: Listener) -> Iterator[None]:
        """On the watcher's node. The wish is renewed, so that it lapses if this node dies."""
        address = f"{run_id} {new_id()}"

        def receive(signal: str | None) -> None:
            name, _, body = (signal or "").partition(" ")
            listener(_EVENTS[name].validate_json(body) if name in _EVENTS else None)

        async def keep_asking() -> None:
            while True:
                self._send(_WANTED, address)
                await asyncio.sleep(_ASK_EVERY_SECONDS)

        asking = asyncio.create_task(keep_asking())
        try:
            with self._db.bus.listening(address, receive):
                yield
        finally:
            asking.cancel()
            self._send(_UNWANTED, address)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        sending = asyncio.create_task(self._keep_sending())
        try:
            with self._db.bus.listening(_WANTED, self._start), self._db.bus.listening(_UNWANTED, self._stop):
                yield
        finally:
            sending.cancel()
            for address in list(self._forwarded):
                self._stop(address)

    def _start(self, address: str | None) -> None:
        if address is None:
            return
        if address in self._forwarded:
            listening, expiry = self._forwarded[address]
            expiry.cancel()
        else:
            run_id, listening = address.partition(" ")[0], ExitStack()
            listening.enter_context(
                self._db.bus.listening(topics.watchers(run_id), partial(self._forward, address))
            )
            for event in self._worker.events_so_far(run_id):
                self._forward(address, event)
        expiry = asyncio.get_running_loop().call_later(3 * _ASK_EVERY_SECONDS, self._stop, address)
        self._forwarded[address] = listening, expiry

    def _stop(self, address: str | None) -> None:
        if address in self._forwarded:
            listening, expiry = self._forwarded.pop(address)
            expiry.cancel()
            listening.close()

    def _forward(self, address: str, event: Event | None) -> None:
        if (
            isinstance(event, CallChanged)
            and len(as_text([event.call.result, event.call.text])) > _LONGEST_RESULT
        ):
            event = CallChanged(event.call.model_copy(update={"result": None, "text": None}))
        if event is not None:
            self._send(address, f"{type(event).__name__} {to_json(event).decode()}")

    def _send(self, topic: str, signal: str) -> None:
        self._outgoing.append((topic, signal))
        self._has_outgoing.set()

    async def _keep_sending(self) -> None:
        while await self._has_outgoing.wait():
            self._has_outgoing.clear()
            signals, self._outgoing = self._outgoing, []
            await self._db.write_retrying(self._relay, signals)

    def _relay(self, tx: Tx, signals: list[tuple[str, str]]) -> None:
        if self._db.relay:
            self._db.relay(tx, signals)
