"""One AG-UI request: take in what the client sent, then stream the turn that answers it."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Annotated

from ag_ui import core as ag
from fastapi import APIRouter
from pydantic import BeforeValidator

from willdo.core.errors import Conflict, Unavailable, error_class
from willdo.core.events import MessageAdded
from willdo.core.faults import explain
from willdo.core.messages import Message, Role
from willdo.core.values import JsonObject, new_id
from willdo.runs.chat import take_in
from willdo.runs.driver import DRAIN_SECONDS
from willdo.runs.kind import notice_id
from willdo.runs.outcome import Outcome, has_answered, outcome_of
from willdo.runs.service import Runs
from willdo.runs.watch import Standing, Watch
from willdo.server.agui.interrupts import answer_in, interrupted, interrupts, open_on_thread
from willdo.server.agui.live_state import LiveState
from willdo.server.agui.messages import (
    outcome_json,
    to_client,
    undone_message,
    what_was_said,
    without_the_unknown,
)
from willdo.server.agui.rendering import Rendering
from willdo.server.identity import Me
from willdo.server.streams import KEEP_ALIVE, EventStream
from willdo.server.views import reply_outcomes
from willdo.store import messages, runs, topics
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.questions import Question
from willdo.store.runs import Run, RunStatus
from willdo.store.topics import News

log = logging.getLogger(__name__)

Sent = Annotated[ag.RunAgentInput, BeforeValidator(without_the_unknown)]


class Restarting(Unavailable):
    def __init__(self) -> None:
        super().__init__("willdo is stopping. The turn goes on when it is back: load the thread again then.")


def routes(service: Runs) -> APIRouter:
    router = APIRouter(tags=["ag-ui"])

    @router.post("/agui", response_class=EventStream)
    @router.post("/shared-state-read-write", response_class=EventStream)
    async def run_agent(me: Me, sent: Sent) -> EventStream:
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
        self._resumed: dict[str, None] = {}
        self._watches: dict[str, Watch] = {}
        self._exits = AsyncExitStack()

    async def stream(self) -> AsyncGenerator[str]:
        async with self._exits:
            await self._answer_interrupts()
            (await self._watch(self._said.run_id)).from_the_start()
            turns = await self._db.write(self._accept)
            watches = [await self._watch(turn.id) for turn in turns]
            out, stored = await self._open(turns)
            yield out.take()
            try:
                now = None
                for turn, watch in zip(turns, watches, strict=True):
                    if now:
                        _hand_over(out, now, await self._db.read(outcome_of, now.run.id))
                    out.turn_to(turn)
                    _catch_up(out, turn, stored)
                    while not (now := await self._follow(watch, out)):
                        yield out.take() or KEEP_ALIVE
                    await self._catch_up_with_other_nodes(out, now.run)
                await self._end(out, now)
            except Exception as error:
                # The turn goes on without this stream, so its calls are left open.
                _fail(out, explain(error), error_class(error))
            yield out.take()

    async def _answer_interrupts(self) -> None:
        owner, thread_id = self._said.owner, self._said.thread_id
        for resume in self._sent.resume or ():
            if question := await self._db.read(interrupted, owner, thread_id, resume):
                self._said = replace(self._said, resumes=question.run_id)
                self._resumed[question.run_id] = None
                await self._watch(question.run_id)
                # A client must address every interrupt, even one that was answered elsewhere.
                with suppress(Conflict):
                    await self._service.answer(owner, question.id, answer_in(resume, question))

    async def _watch(self, run_id: str) -> Watch:
        if run_id not in self._watches:
            watch = await self._exits.enter_async_context(self._service.watching(self._said.owner, run_id))
            self._watches[run_id] = watch

            def hear(news: str) -> None:
                if news in (News.STATE, News.JOBS):
                    watch.hear(news)

            def end_before_the_server(_: object) -> None:
                asyncio.get_running_loop().call_later(DRAIN_SECONDS - 1, watch.hear, topics.CLOSING)

            self._exits.enter_context(self._db.bus.listening(topics.person(self._said.owner), hear))
            self._exits.enter_context(self._db.bus.listening(topics.CLOSING, end_before_the_server))
        return self._watches[run_id]

    def _accept(self, tx: Tx) -> list[Run]:
        """The turns to stream: those that were resumed, and then the one for what was said."""
        self._state.begin(tx, self._said)
        turns = [runs.get(tx, self._said.owner, run_id) for run_id in self._resumed]
        run = take_in(tx, self._service, self._said)
        return [*turns, run] if run and run.id not in self._resumed else turns

    async def _open(self, turns: Sequence[Run]) -> tuple[Rendering, Sequence[Message]]:
        """The start and the state. Returns the stored messages too, for a client that may lack some."""
        said, run = self._said, turns[0] if turns else None
        is_new = run is not None and run.id == said.run_id
        is_load = await self._has_missed_news() if is_new else not said.resumes
        stored = (
            await self._db.read(messages.after, said.owner, said.thread_id) if is_load or not is_new else []
        )
        snapshot = []
        if is_load:
            outcomes = await self._db.read(reply_outcomes, said.owner, said.thread_id, stored)
            snapshot = list(to_client(stored, self._sent.messages, outcomes))
        out = Rendering(message.id for message in (snapshot if is_load else self._sent.messages))
        out.send(
            ag.RunStartedEvent(
                thread_id=said.thread_id,
                run_id=self._sent.run_id,
                parent_run_id=self._sent.parent_run_id,
                protocol_version=ag.PROTOCOL_VERSION,
                metadata={"willdoRunId": turns[-1].id} if turns else None,
            )
        )
        plan = {"plan": out.plan_state(run.id, run.steps)} if run and run.steps else {}
        out.send(ag.StateSnapshotEvent(snapshot=self._state.given | plan))
        if is_load:
            out.send(ag.MessagesSnapshotEvent(messages=snapshot))
        return out, stored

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
            if not isinstance(event, str):
                out.render(event)
            elif event == topics.CLOSING:
                raise Restarting
            else:
                await self._state.update(out)
        return now if now and now.is_at_rest else None

    async def _catch_up_with_other_nodes(self, out: Rendering, run: Run) -> None:
        """Another node may have driven it, and its last events may still be on their way."""
        if not self._db.is_sqlite and (run.id != self._said.run_id or run.leg > 1):
            latest = await self._db.read(messages.newest, self._said.owner, self._said.thread_id, Slice())
            _catch_up(out, run, latest.items[::-1])

    async def _end(self, out: Rendering, last: Standing | None) -> None:
        """A turn that has answered finishes, even with a write undone: the conversation can go on."""
        if not last or not last.run.finished_at:
            self._finish(out, await self._what_is_left(out, last.questions if last else []))
            return
        outcome = await self._db.read(outcome_of, last.run.id)
        result = outcome_json(outcome)
        if last.status is RunStatus.CANCELLED:
            out.abandon_calls("The turn was stopped.", outcome)
            self._finish(out, ag.RunFinishedCancelledOutcome(), result)
        elif has_answered(last.run):
            if (outcome.undone or outcome.removals) and not out.unanswered_calls:
                out.render(MessageAdded(undone_message(last.run.id, outcome)))
            self._finish(out, await self._what_is_left(out, []), result)
        else:
            out.abandon_calls("The turn failed.", outcome)
            error = last.run.error or "The turn failed."
            message = outcome.leading(error) if outcome.undone or outcome.changes else error
            _fail(out, message, last.run.reason, result, logged=error)

    async def _what_is_left(self, out: Rendering, met: Sequence[Question]) -> ag.RunFinishedOutcome | None:
        """A question that the stream `met` counts even if it has just closed, for its turn is not over."""
        place = self._said.owner, self._said.thread_id
        if asked := await self._db.read(open_on_thread, *place) or met:
            return ag.RunFinishedInterruptOutcome(interrupts=await self._db.read(interrupts, *place, asked))
        calls = out.unanswered_calls
        return ag.RunFinishedSuccessOutcome(pending_tool_call_ids=calls) if calls else None

    def _finish(
        self, out: Rendering, ending: ag.RunFinishedOutcome | None, result: JsonObject | None = None
    ) -> None:
        out.close()
        place = {"thread_id": self._said.thread_id, "run_id": self._sent.run_id}
        out.send(ag.RunFinishedEvent.model_validate({**place, "outcome": ending, "result": result}))


def _fail(
    out: Rendering, message: str, code: str | None, result: JsonObject | None = None, logged: str = ""
) -> None:
    """`logged` stands for a message that quotes arguments, which the log must not hold."""
    error_id = new_id()
    log.warning("errorId %s: %s", error_id, logged or message)
    out.close()
    out.send(ag.RunErrorEvent(message=message, code=code, metadata={"errorId": error_id, **(result or {})}))


def _hand_over(out: Rendering, now: Standing, outcome: Outcome) -> None:
    """The stream goes on to another turn, so this one's failure can only be told in words."""
    out.close()
    if now.run.finished_at:
        out.abandon_calls("The turn ended first.", outcome)
        if outcome.undone or outcome.removals:
            out.render(MessageAdded(undone_message(now.run.id, outcome)))
    if now.run.error and not has_answered(now.run):
        out.render(MessageAdded(Message(id=now.run.id, role=Role.ASSISTANT, text=now.run.error)))


def _catch_up(out: Rendering, run: Run, stored: Sequence[Message]) -> None:
    for message in stored:
        if message.run_id == run.id:
            out.render(MessageAdded(message))
