"""One leg of a run: replay its work against the journal, and go on until it ends or has to wait."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeAlias

from willdo.core.calls import QuestionKind, Waiting
from willdo.core.config import Config
from willdo.core.errors import WilldoError, error_class
from willdo.core.events import Event, PlanStarted
from willdo.core.faults import explain
from willdo.core.model import Tier
from willdo.core.observing import ERROR, Observers
from willdo.core.prompts import Prompts
from willdo.models.router import Router
from willdo.runs.calls import Calls
from willdo.runs.feed import Feed
from willdo.runs.journal import Journal, Superseded
from willdo.runs.kind import RunHandler, RunResult
from willdo.runs.metering import MeteredModel
from willdo.runs.patience import Patient
from willdo.store import people, questions, runs, topics
from willdo.store.database import Database, StoreDown, Tx
from willdo.store.people import Person
from willdo.store.runs import Run, RunStatus
from willdo.tools.catalogue import Catalogue
from willdo.tools.tool import RunContext

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunDeps:
    """What every run works with."""

    db: Database
    config: Config
    prompts: Prompts
    router: Router
    catalogue: Catalogue
    kinds: Mapping[str, RunHandler]
    observers: Observers


Begun: TypeAlias = tuple[Journal, Person]


class Execution:
    def __init__(self, means: RunDeps, run_id: str, number: int, node: str) -> None:
        self.run_id = run_id
        self.number = number
        self.feed = Feed(means.db.bus, run_id)
        self.journal: Journal | None = None
        self._node = node
        self._means = means
        self._db = means.db
        self._tasks: set[asyncio.Task[None]] = set()

    async def drive(self, begun: Begun | None = None) -> None:
        with self._db.bus.listening(topics.driver(self.run_id), self._nudged):
            work = asyncio.create_task(self._drive(begun))
            self._tasks.add(work)
            try:
                await asyncio.wait([work])
            finally:
                self.interrupt()
        if not work.cancelled():
            work.result()
        elif not work.cancelling():
            raise RuntimeError("The leg's work awaited something that had been cancelled.")

    def blank_start(self, tx: Tx, run: Run) -> Begun:
        return Journal(self._db, run, self._emit), people.get(tx, run.owner)

    def interrupt(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _drive(self, begun: Begun | None) -> None:
        if not (begun := begun or await self._db.write_retrying(self._begin)):
            return
        self.journal, person = begun
        try:
            # An answer may have come between loading the journal and having it to hand.
            if self.journal.questions:
                await self.journal.take_in_answers()
            context = self._context(self.journal, person)
            while not await self._go_as_far_as_possible(self.journal, context):
                await self.journal.take_in_answers()
        except Superseded:
            log.info("The run was cancelled or taken over.")

    def _begin(self, tx: Tx) -> Begun | None:
        """Count the attempt before making it, so that no run can crash the server for ever."""
        if not (run := runs.driven(tx, self.run_id, self.number)):
            return None
        settings = self._means.config.settings.runs
        if run.attempts >= settings.attempts:
            error = f"willdo stopped {run.attempts} times while working on this, so it was given up."
            self._means.kinds[run.kind].end(
                tx, run, RunResult(RunStatus.FAILED, error=error, reason="crashed")
            )
            return None
        is_stale = tx.now - run.updated_at > timedelta(hours=settings.stale_hours)
        marks = {"attempts": run.attempts + 1, "stale_since": tx.now if is_stale else run.stale_since}
        # DBOS may hand a recovered workflow to any node.
        runs.change(tx, run.id, node=self._node, **marks)
        journal, person = self.blank_start(tx, run.model_copy(update=marks))
        has_begun_before = run.leg > 1 or run.attempts or run.worked_seconds
        if has_begun_before:
            questions.withdraw(tx, run.owner, run.id, QuestionKind.ELICITATION)
            journal.load(tx)
        return journal, person

    async def _go_as_far_as_possible(self, journal: Journal, context: RunContext) -> bool:
        """False when the work must be replayed: an answer came too late for it, or the database was down."""
        kind, answers_seen = self._means.kinds[journal.run.kind], journal.answers_known
        try:
            ending = await self._work(kind, journal.run, context)
        except StoreDown:
            return False
        journal.note(**self.feed.plan_columns())
        watched = self.feed.is_watched

        def leave(tx: Tx) -> Run | None:
            run = runs.get(tx, journal.run.owner, self.run_id)
            if ending:
                return kind.end(tx, run, ending, watched)
            return runs.move(tx, run, RunStatus.WAITING, node=None) if run.answers == answers_seen else None

        return await journal.write(leave, got_further=True) is not None

    async def _work(self, kind: RunHandler, run: Run, context: RunContext) -> RunResult | None:
        """How the run ends, or `None` when it has to wait. This is the one catch-all."""
        about = {
            "gen_ai.agent.name": run.kind,
            "gen_ai.conversation.id": run.thread_id,
            "willdo.run.id": run.id,
        }
        with self._means.observers.during("invoke_agent", about):
            try:
                return await kind.work(run, context)
            except Waiting:
                return None
            except StoreDown:
                raise
            except Exception as error:
                about[ERROR] = error_class(error) if isinstance(error, WilldoError) else "InternalError"
                return RunResult(RunStatus.FAILED, error=explain(error), reason=about[ERROR])

    def _context(self, journal: Journal, person: Person) -> RunContext:
        means, run, settings = self._means, journal.run, self._means.config.settings
        kind, zone = means.kinds[run.kind], person.zone_under(settings)
        budget = person.budget_under(settings)

        def metered(tier: Tier) -> MeteredModel:
            model = means.router.model(tier, urgent=not run.background)
            return MeteredModel(model, journal, self._db, budget, zone, means.observers)

        slots = asyncio.Semaphore(settings.runs.calls_at_once)
        context: RunContext = RunContext(
            owner=run.owner,
            run_id=run.id,
            key="",
            audience=kind.audience,
            zone=zone,
            clock=self._db.clock,
            model=metered(kind.tier),
            deep_model=metered(Tier.DEEP),
            caller=Calls(journal, self._db, means.config, lambda: context, slots, means.observers),
            tools=kind.toolbox(Patient(means.catalogue.toolbox(run.owner, kind.audience, run.thread_id))),
            prompts=means.prompts,
            emit=self._emit,
            answers=journal.answers,
            thread_id=run.thread_id,
            request=run.request,
            has_read=journal.has_read,
            is_rehearsal=run.rehearsal,
        )
        return context

    def _emit(self, event: Event) -> None:
        self.feed.emit(event)
        if isinstance(event, PlanStarted) and self.journal:
            self.journal.note(**self.feed.plan_columns())

    def _nudged(self, nudge: str | None) -> None:
        if nudge == topics.Nudge.ENDED:
            self.interrupt()
        elif self.journal:
            intake = asyncio.create_task(self._look_again(self.journal))
            self._tasks.add(intake)
            intake.add_done_callback(self._tasks.discard)

    async def _look_again(self, journal: Journal) -> None:
        try:
            await journal.take_in_answers()
        except Superseded:
            self.interrupt()
