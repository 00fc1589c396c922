"""Drives this node's runs: takes queued ones as there is room, and hands them back when it stops."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from willdo.core.events import Event
from willdo.core.logs import current_run
from willdo.runs.engine import Engine
from willdo.runs.leg import Begun, Execution, RunDeps
from willdo.store import runs, topics
from willdo.store.database import StoreDown, Tx
from willdo.store.runs import Run

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10
_FOREGROUND_AT_ONCE = 1_000


class Worker:
    def __init__(self, means: RunDeps, node: str) -> None:
        self.node = node
        self.engine = Engine(means.db, means.config.home.engine_database, node)
        self.legs: dict[str, Execution] = {}
        self._means = means
        self._db = means.db
        self._unstarted: list[Run] = []
        self._first_legs: set[asyncio.Task[None]] = set()
        self._may_have_work = True
        self._may_have_strays = False
        self._is_closing = False
        self._wake = asyncio.Event()

    @asynccontextmanager
    async def driving(self) -> AsyncIterator[None]:
        left_running = await self._db.read(runs.running_on, self.node)
        self.engine.prepare(lambda run_id, number: self._drive(self._leg(run_id, number)))
        # DBOS recovers the legs that it knows: not those begun at once, nor one taken just before a crash.
        for run in left_running:
            if not await self.engine.will_drive(run.id, run.leg):
                await self._db.write(runs.queue_again, run.id, run.leg)
        with (
            self._db.bus.listening(topics.QUEUED, self._look_for_work),
            self._db.bus.listening(topics.IN_DOUBT, self._look_for_strays),
            self._db.bus.listening(topics.CLOSING, self._stop_taking),
        ):
            dispatching = asyncio.create_task(self._dispatch())
            try:
                yield
            finally:
                dispatching.cancel()
                await self._drain()
                self.engine.shut_down()

    def begin_at_once(self, tx: Tx, run: Run) -> None:
        """Begin a run's first leg in the transaction that accepts it, since a person is waiting.

        It needs no workflow. If this node dies, the run's row is found and queued again.
        """
        leg = self._leg(run.id, run.leg)
        begun = leg.blank_start(tx, run)

        def drive() -> None:
            task = asyncio.create_task(self._drive(leg, begun))
            self._first_legs.add(task)
            task.add_done_callback(self._first_legs.discard)

        tx.afterwards.append(drive)

    def start(self, run: Run) -> None:
        """Drive a run that this node has taken."""
        self._unstarted.append(run)
        self._wake.set()

    def so_far(self, run_id: str) -> list[Event]:
        return self.legs[run_id].feed.so_far() if run_id in self.legs else []

    async def _dispatch(self) -> None:
        """Workflows start from this task alone. Started inside another, they would be its children."""
        while True:
            self._wake.clear()
            try:
                await self._find_strays()
                await self._start_workflows()
                if self._may_have_work and not self._is_closing:
                    self._may_have_work = False
                    for run in await self._db.write(self._take):
                        self.start(run)
            except Exception as error:
                log.warning("Runs could not be started, and will be tried again: %s", error)
                self._may_have_work = self._may_have_strays = True
                await asyncio.sleep(1)
            else:
                await self._wake.wait()

    async def _find_strays(self) -> None:
        """A commit whose reply was lost may have given this node a run. Starting a leg twice runs it once."""
        if self._may_have_strays:
            self._may_have_strays = False
            held = await self._db.read(runs.running_on, self.node)
            self._unstarted += [run for run in held if run not in self._unstarted]

    async def _start_workflows(self) -> None:
        while self._unstarted:
            await self.engine.start(self._unstarted[0].id, self._unstarted[0].leg)
            del self._unstarted[0]

    def _look_for_work(self, _: object = None) -> None:
        self._may_have_work = True
        self._wake.set()

    def _look_for_strays(self, _: object) -> None:
        self._may_have_strays = True
        self._look_for_work()

    def _stop_taking(self, _: object) -> None:
        self._is_closing = True

    def _take(self, tx: Tx) -> list[Run]:
        room = self._means.config.settings.runs.jobs_at_once - runs.count_background(tx, self.node)
        watched = runs.take_queued(tx, self.node, background=False, limit=_FOREGROUND_AT_ONCE)
        return watched + runs.take_queued(tx, self.node, background=True, limit=max(room, 0))

    def _leg(self, run_id: str, number: int) -> Execution:
        return Execution(self._means, run_id, number, self.node)

    async def _drive(self, leg: Execution, begun: Begun | None = None) -> None:
        run_id, number = leg.run_id, leg.number
        if (other := self.legs.get(run_id)) and other.number >= number:
            return
        current_run.set(run_id)
        self.legs[run_id] = leg
        try:
            await leg.drive(begun)
        except Exception:
            log.exception("The run's leg broke, so the run is queued again.")
            await asyncio.sleep(1)
            await self._db.write_retrying(runs.queue_again, run_id, number)
        finally:
            if self.legs.get(run_id) is leg:
                del self.legs[run_id]
            if not leg.journal or leg.journal.run.background:
                self._look_for_work()

    async def _drain(self) -> None:
        """Give time to turns and to calls that cannot be repeated. The rest loses nothing by stopping now."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self.legs:
                    for leg in self.legs.values():
                        if not _is_delicate(leg):
                            leg.interrupt()
                    await asyncio.sleep(0.02)
        for leg in self.legs.values():
            leg.interrupt()
        for task in self._first_legs:
            task.cancel()
        with suppress(StoreDown):
            await self._db.write(runs.release, self.node)


def _is_delicate(leg: Execution) -> bool:
    if leg.journal is None:
        return False
    in_flight = any(call.is_in_doubt and call.status == "running" for call in leg.journal.calls.values())
    return in_flight or leg.feed.is_watched
