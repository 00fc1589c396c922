"""A rule that the model wrote goes live only when the person has said yes to it."""

from willdo.core.calls import NewQuestion, QuestionKind
from willdo.core.values import derived_id
from willdo.runs.handler import RunHandler, RunResult
from willdo.schedules.views import in_words
from willdo.store import questions, runs, schedules
from willdo.store.database import Tx
from willdo.store.questions import Question
from willdo.store.runs import NewRun, Run, RunStatus
from willdo.store.schedules import Schedule, ScheduleStatus
from willdo.tools.tool import Audience, RunContext
from willdo.when import Rule, next_fire

_KEY = "confirm"


class Confirmations(RunHandler):
    """Holds the question for a schedule that was not made inside a run."""

    name = "confirmation"
    audience = Audience.PLAN

    async def work(self, run: Run, context: RunContext) -> RunResult:
        if (await context.caller.ask(_KEY, NewQuestion.model_validate(run.spec))).approved:
            return RunResult(RunStatus.DONE, "Scheduled.")
        return RunResult(RunStatus.CANCELLED, "Not scheduled.")

    def report(self, tx: Tx, run: Run, watched: bool) -> None:
        settle(tx, run.owner, run.schedule_id or "", approved=run.status is RunStatus.DONE)


def question_about(schedule: Schedule, zone: str) -> NewQuestion:
    text = f"The model read your request like this. Schedule it?\n\n{in_words(schedule, zone)}"
    return NewQuestion(kind=QuestionKind.APPROVAL, text=text)


def ask_to_confirm(tx: Tx, schedule: Schedule, zone: str) -> Schedule:
    """Its run begins by waiting, so that the question commits with the schedule."""
    ask = question_about(schedule, zone)
    order = NewRun(
        owner=schedule.owner,
        kind=Confirmations.name,
        background=True,
        request=f"Confirm a schedule: {schedule.task.title}",
        spec=ask.model_dump(),
        schedule_id=schedule.id,
    )
    run = runs.add_waiting(tx, order)
    place = {"id": derived_id(run.id, _KEY), "owner": run.owner, "run_id": run.id, "key": _KEY}
    questions.add(tx, Question.model_validate({**dict(ask), **place, "created_at": tx.now}), seen=False)
    return schedules.change(tx, schedule, run_id=run.id)


def settle(tx: Tx, owner: str, schedule_id: str, approved: bool) -> Schedule | None:
    """The schedule as the answer leaves it, if it is left."""
    schedule = schedules.find(tx, owner, schedule_id, lock=True)
    if not schedule or schedule.status is not ScheduleStatus.UNCONFIRMED:
        return schedule
    if approved:
        return activate(tx, schedule)
    schedules.remove(tx, owner, schedule_id)
    return None


def activate(tx: Tx, schedule: Schedule) -> Schedule:
    """It goes on from now. If all its due times have passed meanwhile, it is simply late."""
    return schedules.change(
        tx,
        schedule,
        status=ScheduleStatus.ACTIVE,
        next_due=next_fire(Rule.from_json(schedule.rule), tx.now) or schedule.next_due,
        run_id=None if schedule.status is ScheduleStatus.UNCONFIRMED else schedule.run_id,
        failures=0,
        error=None,
    )
