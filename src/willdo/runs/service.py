"""What a front end can do with runs: start, answer, tell, cancel, undo and watch them."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager

from willdo.core.calls import Answer
from willdo.core.errors import Conflict, Forbidden, InvalidInput
from willdo.core.values import new_id
from willdo.runs.answers import record_answer, understood
from willdo.runs.driver import Worker
from willdo.runs.kind import RunHandler, RunResult
from willdo.runs.leg import RunDeps
from willdo.runs.undo import Undo, undo
from willdo.runs.watch import Watch
from willdo.store import job_messages, people, questions, runs, topics
from willdo.store.bus import Listener
from willdo.store.database import Tx
from willdo.store.questions import Question
from willdo.store.revisions import Undoable
from willdo.store.runs import NewRun, Run, RunStatus
from willdo.tools.tool import Audience

log = logging.getLogger(__name__)


class Runs:
    def __init__(self, means: RunDeps, driver: Worker) -> None:
        self.db = means.db
        self.driver = driver
        self.from_elsewhere: Callable[[str, Listener], AbstractContextManager[None]] | None = None
        """Brings the events of a run that another node drives, where there are other nodes."""
        self._means = means
        self._undoable: dict[str, Undoable] = {}

    async def start(self, order: NewRun) -> Run:
        return await self.db.write(self.accept, order)

    def accept(self, tx: Tx, order: NewRun) -> Run:
        """What a person waits for runs on this node, where its tokens can stream to them."""
        run = runs.add(tx, order, node=None if order.background else self.driver.node)
        if (run.status, run.node, run.leg) == (RunStatus.RUNNING, self.driver.node, 1):
            self.driver.begin_at_once(tx, run)
        return run

    async def answer(self, owner: str, question_id: str, answer: Answer) -> Question:
        question = await self.db.read(questions.get, owner, question_id)
        if question.closed_at:
            raise _too_late(question)
        if answer.always and not (await self.db.read(people.get, owner)).admin:
            raise Forbidden("Only an admin can allow a tool for good. Approve this one call instead.")
        answer = await understood(question, answer, self._means.catalogue.toolbox(owner, Audience.PLAN))
        if answer.always and self._means.config.settings and self._means.config.problem:
            raise Conflict(f"The tool cannot be allowed for good yet. {self._means.config.problem}")

        def close(tx: Tx) -> None:
            run = runs.get(tx, owner, question.run_id, lock=True)
            if not record_answer(tx, question, answer):
                raise _too_late(questions.get(tx, owner, question_id))
            if answer.always:
                # Only once this answer has won, and before the run goes on.
                tx.afterwards.append(lambda: self._allow(question.tool or ""))
            self._go_on(tx, run)

        await self.db.write(close)
        return question.model_copy(update={"answer": answer})

    async def tell(self, owner: str, run_id: str, text: str, message_id: str | None = None) -> str:
        """Answer a job's question, or leave it a message for its next round. Returns which it was."""

        def deliver(tx: Tx) -> str:
            run = _still_active(runs.get(tx, owner, run_id, lock=True))
            if not run.background:
                raise Conflict("That run is not a job. Answer its questions with `willdo questions`.")
            waiting = questions.open_in(tx, [run_id])
            asked = next((question for question in waiting if question.kind == "question"), None)
            is_new = job_messages.add(
                tx, owner, run_id, message_id or new_id(), text, asked.key if asked else None
            )
            if asked and is_new:
                record_answer(tx, asked, Answer(text=text))
                self._go_on(tx, run)
                return "I passed your answer to the job."
            if waiting and not asked:
                return f"The job will get your message, but first it needs you to decide: {waiting[0].text}"
            return "The job will get your message at its next step."

        return await self.db.write(deliver)

    async def cancel(self, owner: str, run_id: str) -> Run:
        return await self.db.write(self.cancel_in, owner, run_id)

    def cancel_in(self, tx: Tx, owner: str, run_id: str) -> Run:
        run = _still_active(runs.get(tx, owner, run_id, lock=True))
        return self.kind(run).end(tx, run, RunResult(RunStatus.CANCELLED), watched=True)

    def add_undoable(self, *things: Undoable) -> None:
        self._undoable |= {thing.kind: thing for thing in things}

    async def undo(self, owner: str, run_id: str) -> Undo:
        return await self.db.write(undo, self._undoable, owner, run_id)

    def kind(self, run: Run) -> RunHandler:
        return self._means.kinds[run.kind]

    @asynccontextmanager
    async def watching(self, owner: str, run_id: str) -> AsyncIterator[Watch]:
        """Enter before starting or answering the run. Its owner is checked at the first look."""
        reaches_out = False

        def looked(run: Run) -> None:
            nonlocal reaches_out
            if (
                self.from_elsewhere
                and not reaches_out
                and not run.finished_at
                and run.node != self.driver.node
            ):
                reaches_out = True
                exits.enter_context(self.from_elsewhere(run_id, watch.hear))

        watch = Watch(self.db, owner, run_id, self.driver.so_far(run_id), looked)
        with self.db.bus.listening(topics.watchers(run_id), watch.hear), ExitStack() as exits:
            yield watch

    def _go_on(self, tx: Tx, run: Run) -> None:
        runs.change(tx, run.id, answers=run.answers + 1, updated_at=tx.now)
        if run.status is not RunStatus.WAITING:
            tx.announce(topics.driver(run.id), topics.Nudge.ANSWERED)
        elif run.background:
            runs.move(tx, run, RunStatus.QUEUED)
        else:
            taken = runs.take(tx, run, self.driver.node)
            tx.afterwards.append(lambda: self.driver.start(taken))

    def _allow(self, tool: str) -> None:
        policy = self._means.config.settings.tools
        changes = {"tools.allow": list(dict.fromkeys([*policy.allow, tool]))}
        if tool in policy.ask:
            changes["tools.ask"] = [pattern for pattern in policy.ask if pattern != tool]
        try:
            self._means.config.update(changes)
        except (InvalidInput, OSError) as error:
            log.warning("%s was approved, but could not be allowed for good: %s", tool, error)


def _still_active(run: Run) -> Run:
    if run.finished_at:
        raise Conflict(f"Run {run.id} has already ended ({run.status}). See `willdo runs show {run.id}`.")
    return run


def _too_late(question: Question) -> Conflict:
    cause = "has already been answered" if question.answer else "is no longer asked, as its run has moved on"
    return Conflict(f"That question {cause}. `willdo questions` lists the open ones.")
