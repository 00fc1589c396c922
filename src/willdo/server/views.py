"""Runs and questions as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from willdo.core.calls import Ask, Call, CallStatus
from willdo.core.events import StepOutline, StepStatus
from willdo.core.model import Usage
from willdo.core.values import JsonObject, Record, shorten
from willdo.plans import Plan
from willdo.runs.watch import Standing, standing
from willdo.store import calls
from willdo.store.database import Tx
from willdo.store.questions import Question
from willdo.store.runs import RunStatus


class QuestionView(Ask):
    id: str
    run_id: str
    created_at: datetime

    @classmethod
    def of(cls, question: Question) -> Self:
        return cls(**dict(question))


class RunView(Record):
    id: str
    kind: str
    background: bool
    request: str
    status: RunStatus
    question: QuestionView | None
    """The oldest open one."""
    answer: str | None
    error: str | None
    reason: str | None
    """Why it failed, in a word, such as `out_of_rounds`."""
    usage: Usage
    thread_id: str | None
    schedule_id: str | None
    created_at: datetime
    finished_at: datetime | None
    questions: list[QuestionView]
    plan: JsonObject | None
    plan_lines: str | None
    """The plan as call lines."""
    steps: tuple[StepOutline, ...]
    trajectory: list[Call]


def run_view(tx: Tx, owner: str, run_id: str) -> RunView:
    return whole_view(tx, standing(tx, owner, run_id))


def whole_view(tx: Tx, now: Standing) -> RunView:
    plan = now.run.plan or now.run.spec.get("plan")
    trajectory = [Call(**dict(call)) for call in calls.of_run(tx, now.run.id)]
    is_cut_off = now.status in (RunStatus.CANCELLED, RunStatus.FAILED)
    steps = _settled(now.run.steps, trajectory) if is_cut_off else now.run.steps
    lines = Plan.from_json(plan).lines() if plan else None
    return _view(now, plan=plan, plan_lines=lines, steps=steps, trajectory=trajectory)


def _settled(steps: Sequence[StepOutline], trajectory: Sequence[Call]) -> list[StepOutline]:
    """Steps' statuses are stored when a leg ends. If one was cut off, its calls say how far each step got."""
    called = {call.step for call in trajectory}
    done = called - {call.step for call in trajectory if call.status is not CallStatus.DONE}
    failed = {call.step for call in trajectory if call.status is CallStatus.FAILED}
    stored = {step.id: step.status for step in steps if step.status in (StepStatus.DONE, StepStatus.FAILED)}
    ended = dict.fromkeys(done, StepStatus.DONE) | dict.fromkeys(failed, StepStatus.FAILED) | stored
    return [step.model_copy(update={"status": ended.get(step.id, StepStatus.SKIPPED)}) for step in steps]


def brief_view(now: Standing) -> RunView:
    texts = {
        name: (text := getattr(now.run, name)) and shorten(text, 2_000) for name in ("request", "answer")
    }
    return _view(now, plan=None, plan_lines=None, steps=(), trajectory=[], **texts)


def _view(now: Standing, **details: object) -> RunView:
    asked = [QuestionView.of(question) for question in now.questions]
    present = {"status": now.status, "questions": asked, "question": asked[0] if asked else None}
    return RunView.model_validate(dict(now.run) | present | details)
