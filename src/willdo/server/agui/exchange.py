"""One AG-UI request: take in what the client sent, then stream the turn that answers it."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from ag_ui import core as ag
from fastapi import APIRouter

from willdo.core.errors import Conflict, NotFound, Unavailable
from willdo.core.events import MessageAdded
from willdo.core.faults import explain
from willdo.core.messages import Message, Role
from willdo.core.values import new_id
from willdo.runs.chat import take_in
from willdo.runs.driver import DRAIN_SECONDS
from willdo.runs.kind import notice_id
from willdo.runs.service import Runs
from willdo.runs.watch import Standing, Watch
from willdo.server.agui.interrupts import interrupts
from willdo.server.agui.live_state import LiveState
from willdo.server.agui.messages import answer_in, to_client, what_was_said
from willdo.server.agui.rendering import Rendering
from willdo.server.identity import Me
from willdo.server.streams import KEEP_ALIVE, EventStream
from willdo.store import messages, questions, runs, topics
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.runs import Run, RunStatus
from willdo.store.topics import News

log = logging.getLogger(__name__)


class Restarting(Unavailable):
    def __init__(self) -> None:
        super().__init__("willdo is stopping. The turn goes on when it is back: load the thread again then.")


def routes(service: Runs) -> APIRouter:
    router = APIRouter(tags=["ag-ui"])

    @router.post("/agui", response_class=EventStream)
    @router.post("/shared-state-read-write", response_class=EventStream)
    async def run_agent(me: Me, sent: ag.RunAgentInput) -> EventStream:
        """With nothing new in `messages`, this loads the thread and joins its turn if one is active."""
        return EventStream(_Exchange(service, me.id, sent).stream())

    return router


class _Exchange:
    def __init__(self, service: Runs, owner: str, sent: ag.RunAgentInput) -> None:
        self._service = service
        self._db = service.db
        self._sent = sent
        self._said = what_was_said(owner, sent)
        self._state = LiveState(service.db, self._said)
        self._asked: list[ag.Interrupt] = []
        self._watches: dict[str, Watch] = {}
        self._exits = AsyncExitStack()

    async def stream(self) -> AsyncGenerator[str]:
        async with self._exits:
            await self._answer_interrupts()
            (await self._watch(self._said.run_id)).from_the_start()
            turns = await self._db.write(self._accept)
            watches = {turn.id: await self._watch(turn.id) for turn in turns}
            out = await self._open(turns)
            yield out.take()
            try:
                for run_id, watch in watches.items():
                    out.run_id = run_id
                    while not (now := await self._follow(watch, out)):
                        yield out.take() or KEEP_ALIVE
                    await self._end(out, now, is_last=run_id == turns[-1].id)
            except Exception as error:
                # The turn goes on without this stream, so its calls are left open.
                self._fail(out, explain(error), type(error).__name__)
            if not turns:
                self._finish(out)
            yield out.take()

    async def _answer_interrupts(self) -> None:
        for resume in self._sent.resume or ():
            # The client must address every interrupt before it may run again, even one answered elsewhere.
            with suppress(NotFound, Conflict):
                question = await self._db.read(questions.get, self._said.owner, resume.interrupt_id)
                self._said = replace(self._said, resumes=question.run_id)
                await self._watch(question.run_id)
                await self._service.answer(self._said.owner, question.id, answer_in(resume, question))

    async def _watch(self, run_id: str) -> Watch:
        if run_id not in self._watches:
            watch = await self._exits.enter_async_context(self._service.watching(self._said.owner, run_id))
            self._watches[run_id] = watch

            def hear(news: str) -> None:
                if news in (News.STATE, News.JOBS):
                    watch.hear(news)

            def end_before_the_server(_: object) -> None:
                asyncio.get_running_loop().call_later(DRAIN_SECONDS - 1, watch.hear, Restarting())

            self._exits.enter_context(self._db.bus.listening(topics.person(self._said.owner), hear))
            self._exits.enter_context(self._db.bus.listening(topics.CLOSING, end_before_the_server))
        return self._watches[run_id]

    def _accept(self, tx: Tx) -> list[Run]:
        """The turns to stream. There are two when a resume comes with a new message."""
        said = self._said
        self._state.begin(tx, said)
        turns = [run] if (run := take_in(tx, self._service, said)) else []
        if run and said.resumes and run.id != said.resumes:
            turns.insert(0, runs.get(tx, said.owner, said.resumes))
        return turns

    async def _open(self, turns: Sequence[Run]) -> Rendering:
        """The start, the state, and for a client that comes back, what it has missed."""
        said, run = self._said, turns[0] if turns else None
        is_new = run is not None and run.id == said.run_id
        is_load = (not is_new and not said.resumes) or (is_new and await self._has_missed_news())
        stored = (
            await self._db.read(messages.after, said.owner, said.thread_id) if is_load or not is_new else []
        )
        known = [message.id for message in (stored if is_load else said.messages)]
        out = Rendering(run.id if run else "", known)
        ids = {
            "thread_id": said.thread_id,
            "run_id": self._sent.run_id,
            "parent_run_id": self._sent.parent_run_id,
        }
        out.send(ag.RunStartedEvent.model_validate(ids | {"metadata": run and {"willdoRunId": turns[-1].id}}))
        plan = {"plan": out.plan_state(run.steps)} if run and run.steps else {}
        out.send(ag.StateSnapshotEvent(snapshot=self._state.given | plan))
        if is_load:
            out.send(ag.MessagesSnapshotEvent(messages=list(to_client(stored, self._sent.messages))))
        _catch_up(out, run, stored)
        return out

    async def _has_missed_news(self) -> bool:
        """Whether a job or schedule has reported to the thread, unseen by a client that keeps its history."""
        if len(self._said.messages) < 2:
            return False
        has = {message.id for message in self._said.messages}
        latest = await self._db.read(messages.newest, self._said.owner, self._said.thread_id, Slice(limit=10))
        return any(one.id not in has and one.id == notice_id(one.run_id or "") for one in latest.items)

    async def _follow(self, watch: Watch, out: Rendering) -> Standing | None:
        """Render what has happened since, and say where the turn stands once it is at rest."""
        heard, now = await watch.next()
        for event in heard:
            if isinstance(event, Restarting):
                raise event
            if isinstance(event, str):
                await self._state.update(out)
            else:
                out.render(event)
        return now if now and now.is_at_rest else None

    async def _end(self, out: Rendering, now: Standing, is_last: bool) -> None:
        if not self._db.is_sqlite and (now.run.id != self._said.run_id or now.run.leg > 1):
            # Another node may have driven it, and its last events may still be on their way.
            latest = await self._db.read(messages.newest, self._said.owner, self._said.thread_id, Slice())
            _catch_up(out, now.run, latest.items[::-1])
        if now.status is RunStatus.WAITING:
            self._asked += await self._db.read(interrupts, now.run, now.questions)
        if not is_last:
            _hand_over(out, now)
        elif now.status is RunStatus.FAILED:
            out.close()
            out.abandon_calls("Not done. The turn failed.")
            self._fail(out, now.run.error or "The turn failed.", now.run.reason)
        elif self._asked and now.status is not RunStatus.CANCELLED:
            self._finish(out, ag.RunFinishedInterruptOutcome(interrupts=self._asked))
        elif now.status is RunStatus.CANCELLED:
            out.close()
            out.abandon_calls("Not done. The turn was stopped.")
            self._finish(out, ag.RunFinishedCancelledOutcome())
        else:
            self._finish(out)

    def _finish(self, out: Rendering, outcome: ag.RunFinishedOutcome | None = None) -> None:
        out.close()
        out.send(
            ag.RunFinishedEvent(thread_id=self._said.thread_id, run_id=self._sent.run_id, outcome=outcome)
        )

    def _fail(self, out: Rendering, message: str, code: str | None) -> None:
        error_id = new_id()
        log.warning("errorId %s: %s", error_id, message)
        out.close()
        out.send(ag.RunErrorEvent(message=message, code=code, metadata={"errorId": error_id}))


def _hand_over(out: Rendering, now: Standing) -> None:
    """The stream goes on to another turn, so this one's failure can only be told in words."""
    out.close()
    if now.run.finished_at:
        out.abandon_calls("Not done. The turn ended first.")
    if now.run.error:
        out.render(MessageAdded(Message(id=now.run.id, role=Role.ASSISTANT, text=now.run.error)))


def _catch_up(out: Rendering, run: Run | None, stored: Sequence[Message]) -> None:
    for message in stored:
        if run and message.run_id == run.id:
            out.render(MessageAdded(message))
