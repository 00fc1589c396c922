"""A node among others: its heartbeat, recovering the dead, and sharing signals, events and model slots."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, get_args

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import to_json

from willdo.core.events import CallChanged, Event
from willdo.core.values import as_text, new_id
from willdo.models.router import ASSUMED_SLOTS
from willdo.runs.worker import Worker
from willdo.store import nodes, slot_tickets, topics
from willdo.store.database import Bus, Database, Listener, StoreDown, Tx

log = logging.getLogger(__name__)

BEAT_SECONDS = 3


@asynccontextmanager
async def membership(db: Database, node: str) -> AsyncIterator[None]:
    await db.write(_join, node)
    beating = asyncio.create_task(_keep_beating(db, node))
    try:
        yield
    finally:
        beating.cancel()
        with suppress(StoreDown):
            await db.write(nodes.leave, node)


async def keep_recovering(db: Database, worker: Worker) -> None:
    """DBOS does not notice that a node has died, so it is told whose runs to queue again."""
    is_due = asyncio.Event()
    with db.bus.listening(topics.NODE_GONE, lambda _: is_due.set()):
        while True:
            is_due.clear()
            if dead := await worker.busy_nodes() - await db.write_retrying(nodes.living):
                await worker.recover(dead)
            with suppress(TimeoutError):
                await asyncio.wait_for(is_due.wait(), nodes.DEAD_AFTER.total_seconds())


def _join(tx: Tx, node: str) -> None:
    """Leaving first drops the slots that this node held when it was killed."""
    nodes.leave(tx, node)
    nodes.beat(tx, node)


async def _keep_beating(db: Database, node: str) -> None:
    steady_since = last_beat = time.monotonic()
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        try:
            if not await db.write(nodes.beat, node):
                log.warning("This node had been given up for dead. Others have its runs now.")
                db.bus.wake_all()
            now = time.monotonic()
            steady_since, last_beat = now if now - last_beat > 3 * BEAT_SECONDS else steady_since, now
            # After an outage every node looks dead, so each first gives the others time to come back.
            if now - steady_since > 2 * BEAT_SECONDS:
                await db.write(nodes.remove_silent, nodes.DEAD_AFTER)
        except StoreDown as error:
            log.warning("%s", error)
        except Exception:
            log.exception("A heartbeat failed.")


_CHANNEL = "willdo"
# A notification holds under 8,000 bytes. Those of one transaction arrive together and in order.
_PIECE_BYTES = 7_000


class Relay:
    def __init__(self) -> None:
        self._origin = new_id()

    def send(self, tx: Tx, signals: Sequence[tuple[str, str | None]]) -> None:
        """This is part of the transaction, so other nodes hear of a change only if it commits."""
        if not (signals := [(topic, signal) for topic, signal in signals if topic != topics.TURN_QUEUED]):
            return
        text = json.dumps(signals)
        starts = range(0, len(text), _PIECE_BYTES)
        for start in starts:
            # Counting down marks the last piece, and keeps Postgres from merging two equal ones.
            piece = f"{self._origin} {starts[-1] - start} {text[start : start + _PIECE_BYTES]}"
            tx.execute(sa.select(sa.func.pg_notify(_CHANNEL, piece)))

    async def keep_listening(self, db: Database) -> None:
        import psycopg  # Only the `postgres` extra brings it.

        url = db.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(
                    url, autocommit=True, connect_timeout=5, keepalives_idle=15
                )
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    await self._publish(connection.notifies(), db.bus)
            except psycopg.OperationalError as error:
                log.warning("Other nodes cannot be heard just now: %s", str(error).partition("\n")[0])
                await asyncio.sleep(1)

    async def _publish(self, notifications: AsyncIterator[Any], bus: Bus) -> None:
        bus.wake_all()
        pieces: list[str] = []
        async for notification in notifications:
            origin, remaining, piece = notification.payload.split(" ", 2)
            if origin != self._origin:
                pieces.append(piece)
                if remaining == "0":
                    signals, pieces = json.loads("".join(pieces)), []
                    for topic, signal in signals:
                        bus.publish(topic, signal)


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
        """Runs on the watcher's node. The subscription is renewed, so that it lapses if this node dies."""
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


# A dead node's slot is freed without a signal.
_LOOK_AGAIN_SECONDS = 5


@asynccontextmanager
async def shared_slot(
    db: Database, node: str, endpoint: str, slots: int, urgent: bool
) -> AsyncIterator[None]:
    """An endpoint with no stated limit, and a node's own embedded engine, need no sharing."""
    if slots >= ASSUMED_SLOTS or not endpoint.startswith("http"):
        yield
        return
    ticket, freed = new_id(), asyncio.Event()
    asking: asyncio.Future[bool] | None = None
    try:
        with db.bus.listening(slot_tickets.FREED, lambda _: freed.set()):
            while True:
                freed.clear()
                asking = asyncio.ensure_future(
                    db.write_retrying(slot_tickets.try_acquire, ticket, node, endpoint, slots, urgent)
                )
                if await asyncio.shield(asking):
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(freed.wait(), _LOOK_AGAIN_SECONDS)
        yield
    finally:
        await asyncio.shield(_give_back(db, ticket, asking))


async def _give_back(db: Database, ticket: str, asking: asyncio.Future[bool] | None) -> None:
    """Waits for any request still under way, which would leave a ticket that nobody returns."""
    if asking:
        await asyncio.wait([asking])
    await db.write_retrying(slot_tickets.release, ticket)
