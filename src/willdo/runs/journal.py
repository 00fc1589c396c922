"""What a run has done so far. Replaying the run against it skips all that is finished."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from willdo.core.branches import Answers
from willdo.core.calls import Answer, CallStatus, NewQuestion, Waiting
from willdo.core.events import CallChanged, Sink
from willdo.core.values import Json, derived_id
from willdo.store import calls, memos, questions, runs, topics
from willdo.store.calls import StoredCall
from willdo.store.database import Database, Tx
from willdo.store.questions import Question
from willdo.store.runs import Run
from willdo.tools.tool import Reads

T = TypeVar("T")
_TRUSTED_SECONDS = 3


class Superseded(BaseException):
    """The run was cancelled or taken over. Like a cancellation, nothing on the way up may swallow it."""


class Journal:
    def __init__(self, db: Database, run: Run, emit: Sink) -> None:
        self.run = run
        self.calls: dict[str, StoredCall] = {}
        self.memos: dict[str, Json] = {}
        self.questions: dict[str, Question] = {}
        self.answers = Answers()
        self.answers_known = run.answers
        self.usage = run.usage
        self.has_read = {Reads(one) for one in run.has_read}
        """Whatever is added goes out with the next write."""
        self._noted: dict[str, Any] = {}
        self._abandoned: list[Question] = []
        self._db = db
        self._emit = emit
        self._began = self._confirmed = time.monotonic()

    def load(self, tx: Tx) -> None:
        self.calls = {call.key: call for call in calls.of_run(tx, self.run.id)}
        self.memos = memos.of_run(tx, self.run.id)
        self.questions = {question.key: question for question in questions.of_run(tx, self.run.id)}

    @property
    def worked_seconds(self) -> float:
        return self.run.worked_seconds + time.monotonic() - self._began

    def note(self, **columns: Any) -> None:
        """Columns of the run that go out with the next write."""
        self._noted |= columns

    def abandon(self, key: str) -> None:
        """A question whose asker has gone is withdrawn with the next write."""
        if key in self.questions:
            self._abandoned.append(self.questions[key])

    async def save(self, call: StoredCall) -> StoredCall:
        if call != self.calls.get(call.key):
            got_further = call.status is not CallStatus.RUNNING
            await self.write(lambda tx: calls.save(tx, self.run.owner, self.run.id, call), got_further)
            self.calls[call.key] = call
            self._emit(CallChanged(call))
        return call

    async def confirm_driving(self) -> None:
        """A process that froze after its last write may since have lost the run, and must not act on it."""
        while time.monotonic() - self._confirmed > _TRUSTED_SECONDS:
            await self.write(lambda tx: None)

    async def once(self, key: str, make: Callable[[], Awaitable[Json]]) -> Json:
        if key not in self.memos:
            await self.remember(key, await make())
        return self.memos[key]

    async def remember(self, key: str, value: Json) -> None:
        await self.write(lambda tx: memos.add(tx, self.run.owner, self.run.id, key, value), got_further=True)
        self.memos[key] = value

    async def ask(self, key: str, ask: NewQuestion) -> Answer:
        if key not in self.questions:
            run = self.run
            place = {"id": derived_id(run.id, key), "owner": run.owner, "run_id": run.id, "key": key}
            question = Question.model_validate({**dict(ask), **place, "created_at": self._db.clock()})
            seen = not run.background and self._db.bus.has_listeners(topics.watchers(run.id))
            await self.write(lambda tx: questions.add(tx, question, seen), got_further=True)
            self.questions.setdefault(key, question)
        if answer := self.questions[key].answer:
            return answer
        raise Waiting

    async def take_in_answers(self) -> None:
        def read(tx: Tx) -> tuple[int, list[Question]]:
            if not (run := runs.driven(tx, self.run.id, self.run.leg)):
                raise Superseded
            return run.answers, questions.of_run(tx, self.run.id)

        count, asked = await self._db.write_retrying(read)
        self.questions.update({question.key: question for question in asked if question.answer})
        if count > self.answers_known:
            self.answers_known = count
            self.answers.arrived()

    async def write(self, change: Callable[[Tx], T], got_further: bool = False) -> T:
        """Commit a change, if this leg still drives the run."""
        self.note(worked_seconds=self.worked_seconds, **({"attempts": 0} if got_further else {}))
        if self.has_read != set(self.run.has_read):
            self.note(has_read=sorted(self.has_read))
        columns, abandoned = self._noted, self._abandoned
        self._noted, self._abandoned = {}, []

        def fenced(tx: Tx) -> T:
            if not runs.change_as_driver(tx, self.run.id, self.run.leg, **columns):
                raise Superseded
            self._confirmed = time.monotonic()
            for question in abandoned:
                questions.close(tx, question, None)
            return change(tx)

        return await self._db.write_retrying(fenced)
