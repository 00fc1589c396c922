"""What a front end can do with schedules: preview, create, edit, pause, resume, run and delete them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from willdo.core.clock import find_zone
from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from willdo.core.model import Tier
from willdo.core.prompts import Prompts
from willdo.core.values import new_id, shorten
from willdo.models.router import Router
from willdo.runs.handler import RunHandler
from willdo.runs.metering import UsageMeter
from willdo.runs.outcome import outcome_of, plan_worked
from willdo.schedules.claims import fire_now, rehearse
from willdo.schedules.compiling import Compiler
from willdo.schedules.confirming import activate, ask_to_confirm
from willdo.schedules.drafting import Wanted, as_read, drafted
from willdo.schedules.replies import rule_from
from willdo.schedules.revisions import UndoableSchedules
from willdo.schedules.views import zone_of
from willdo.store import runs, schedules
from willdo.store.database import Database, Tx
from willdo.store.firings import Firing
from willdo.store.revisions import Author, tracking
from willdo.store.schedules import Schedule, ScheduleStatus, ScheduleTask
from willdo.tools.catalogue import Catalogue
from willdo.tools.tool import Audience
from willdo.when import Reading, Rule, next_fire, read_request
from willdo.when.phrase.task import title_of

T = TypeVar("T")

MOST_SCHEDULES = 50_000


class NotUnderstood(InvalidInput):
    """Words that gave no rule. The reading holds what they did give, for the form."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.reason)
        self.reading = reading


class Schedules:
    def __init__(
        self,
        db: Database,
        config: Config,
        catalogue: Catalogue,
        router: Router,
        prompts: Prompts,
        handlers: Iterable[RunHandler],
    ) -> None:
        self.db = db
        self.config = config
        self._handlers = {handler.name: handler for handler in handlers}
        self._catalogue = catalogue
        self._router = router
        self._prompts = prompts
        self.undoable = UndoableSchedules(self.delete)

    async def zone(self, owner: str) -> str:
        return await self.db.read(zone_of, owner, self.config)

    async def read(self, owner: str, request: str, now: datetime, zone: str, with_model: bool) -> Reading:
        if not with_model:
            return read_request(request, now=now, zone=zone)
        model = UsageMeter(self._router.model(Tier.FAST, urgent=True), self.db, owner, find_zone(zone))
        return await Compiler(model, self._prompts).compile(request, now, zone)

    async def create(self, owner: str, wanted: Wanted) -> Schedule:
        if wanted.request is None and wanted.rule is None:
            raise InvalidInput('Say when. Send {"request": "remind me at 5pm to call"}, or a `rule`.')
        now, zone = self.db.clock(), wanted.zone or await self.zone(owner)
        if wanted.rule is None:
            reading = await self.read(owner, wanted.request or "", now, zone, with_model=True)
        else:
            words = read_request(wanted.request, now=now, zone=zone) if wanted.request else None
            wanted = as_read(words, wanted) if words else wanted
            reading = Reading(zone, rule_from(wanted.rule or {}, now, zone))
        return await self.db.write(self._add_and_ask, await self.draft(owner, wanted, reading, now))

    async def draft(self, owner: str, wanted: Wanted, reading: Reading, said_at: datetime) -> Schedule:
        """A schedule that is checked and ready to add. A rule from the model leaves it unconfirmed."""
        if not reading.rule:
            raise NotUnderstood(reading)
        task = await self._task(
            owner, ScheduleTask(), as_read(reading, wanted) if wanted.rule is None else wanted
        )
        now = self.db.clock()
        return Schedule(
            id=new_id(),
            owner=owner,
            task=task,
            rule=reading.rule.to_json(),
            request=shorten(wanted.request or "", 2_000),
            status=ScheduleStatus.UNCONFIRMED if reading.source == "model" else ScheduleStatus.ACTIVE,
            # A short timer can run out while its request is being read.
            next_due=next_fire(reading.rule, now) or next_fire(reading.rule, said_at),
            created_at=now,
            updated_at=now,
        )

    def add(self, tx: Tx, schedule: Schedule) -> Schedule:
        """Add a schedule, once for each id."""
        if schedules.holds_at_least(tx, schedule.owner, MOST_SCHEDULES):
            raise TooLarge(f"A person can have {MOST_SCHEDULES:,} schedules. Delete some first.")
        return schedule if schedules.add(tx, schedule) else schedules.get(tx, schedule.owner, schedule.id)

    async def edit(
        self, owner: str, schedule_id: str, wanted: Wanted, author: Author | None = None
    ) -> Schedule:
        before = await self.db.read(schedules.get, owner, schedule_id)
        retimed, rule = _retimed(before, wanted, self.db.clock())
        task = await self._task(owner, before.task, retimed)

        def store(tx: Tx) -> Schedule | None:
            schedule = schedules.get(tx, owner, schedule_id, lock=True)
            _check_not_asking(tx, schedule)
            if (schedule.task, schedule.rule) != (before.task, before.rule):
                return None
            schedule = schedules.change(tx, schedule, task=task, request=retimed.request or schedule.request)
            return _with_rule(tx, schedule, rule) if rule else schedule

        # If another edit came first, this one is worked out again on top of it.
        edited = await self.tracked(author, schedule_id, store)
        return edited or await self.edit(owner, schedule_id, wanted, author)

    async def tracked(self, author: Author | None, schedule_id: str, change: Callable[[Tx], T]) -> T:
        """Makes a change to a schedule in such a way that its author's run can be undone."""

        def make(tx: Tx) -> T:
            with tracking(tx, author, self.undoable, schedule_id):
                return change(tx)

        return await self.db.write(make)

    def pause(self, tx: Tx, owner: str, schedule_id: str) -> Schedule:
        schedule = schedules.get(tx, owner, schedule_id, lock=True)
        if schedule.status in (ScheduleStatus.UNCONFIRMED, ScheduleStatus.FINISHED):
            raise Conflict(f"That schedule is {schedule.status}, so there is nothing to pause.")
        return schedules.change(tx, schedule, status=ScheduleStatus.PAUSED)

    def resume(self, tx: Tx, owner: str, schedule_id: str) -> Schedule:
        schedule = schedules.get(tx, owner, schedule_id, lock=True)
        _check_not_asking(tx, schedule)
        if schedule.status is ScheduleStatus.FINISHED:
            raise Conflict("That schedule has no due time left. Give it a new time instead.")
        return schedule if schedule.status is ScheduleStatus.ACTIVE else activate(tx, schedule)

    def run_now(self, tx: Tx, owner: str, schedule_id: str) -> Firing:
        schedule = schedules.get(tx, owner, schedule_id, lock=True)
        if schedule.status is ScheduleStatus.UNCONFIRMED:
            raise Conflict("That schedule is not confirmed yet. See `willdo questions`.")
        if schedule.run_id:
            raise Conflict(f"Its last firing has not ended. See `willdo runs show {schedule.run_id}`.")
        return fire_now(tx, schedule)

    def rehearse(self, tx: Tx, owner: str, schedule_id: str) -> Firing:
        return rehearse(tx, schedules.get(tx, owner, schedule_id))

    def delete(self, tx: Tx, owner: str, schedule_id: str) -> Schedule:
        """The schedule's firing in progress is cancelled, and so is a question about it."""
        schedule = schedules.get(tx, owner, schedule_id)
        if schedule.run_id:
            with suppress(NotFound):
                if not (run := runs.get(tx, owner, schedule.run_id, lock=True)).finished_at:
                    self._handlers[run.kind].cancel(tx, run)
        schedules.remove(tx, owner, schedule_id)
        return schedule

    def _add_and_ask(self, tx: Tx, schedule: Schedule) -> Schedule:
        schedule = self.add(tx, schedule)
        if schedule.status is ScheduleStatus.UNCONFIRMED:
            return ask_to_confirm(tx, schedule, zone_of(tx, schedule.owner, self.config))
        return schedule

    async def _task(self, owner: str, before: ScheduleTask, wanted: Wanted) -> ScheduleTask:
        if sum(bool(source) for source in (wanted.plan, wanted.from_run, wanted.watch)) > 1:
            raise InvalidInput("Give only one of `plan`, `from_run` and `watch`.")
        if wanted.from_run:
            run = await self.db.read(runs.get, owner, wanted.from_run)
            if not plan_worked(run, await self.db.read(outcome_of, run.id)):
                raise InvalidInput(f"Run {run.id} has no plan that worked. See `willdo runs`.")
            title = wanted.title or before.title or title_of(run.request)
            wanted = wanted.model_copy(update={"plan": run.plan, "title": title})
        return await drafted(before, wanted, self._catalogue.toolbox(owner, Audience.SCHEDULED))


def _retimed(before: Schedule, wanted: Wanted, now: datetime) -> tuple[Wanted, Rule | None]:
    """No model takes part in an edit, so an edit needs no confirming."""
    zone = wanted.zone or before.rule["zone"]
    if wanted.request is not None:
        reading = read_request(wanted.request, now=now, zone=zone)
        if not reading.rule:
            raise NotUnderstood(reading)
        only_a_time = reading.leans_on_conversation or before.task.plan
        return wanted if only_a_time else as_read(reading, wanted), reading.rule
    given = before.rule if wanted.rule is None else wanted.rule
    if isinstance(given, dict) and wanted.zone:
        given = given | {"zone": zone}
    return wanted, None if given == before.rule else rule_from(given, now, zone)


def _with_rule(tx: Tx, schedule: Schedule, rule: Rule) -> Schedule:
    status = ScheduleStatus.ACTIVE if schedule.status is ScheduleStatus.FINISHED else schedule.status
    next_due = next_fire(rule, tx.now) or tx.now
    return schedules.change(tx, schedule, rule=rule.to_json(), next_due=next_due, status=status)


def _check_not_asking(tx: Tx, schedule: Schedule) -> None:
    """While the question stands, what it shows must stay what would run."""
    if schedule.status is ScheduleStatus.UNCONFIRMED and schedule.run_id:
        with suppress(NotFound):
            if not runs.get(tx, schedule.owner, schedule.run_id).finished_at:
                raise Conflict("That schedule waits for your yes or no. See `willdo questions`.")
