"""Sends the office's requests to a complete willdo, as its owner would, and records the result of each."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC

from willdo.app import App
from willdo.core.calls import Answer, QuestionKind
from willdo.core.config import Config
from willdo.core.errors import Conflict, EndpointError, ModelError
from willdo.core.messages import Message, Role
from willdo.core.model import Model, OnDelta, Reply, Request, Tier
from willdo.core.values import JsonObject, Record, new_id
from willdo.evaluation.harness import reply_text
from willdo.evaluation.office.checks import OfficeRequest, Verdict, admits_failure, judge
from willdo.evaluation.office.tools import NAME, NOTES, NOW, ZONE, Office
from willdo.evaluation.results import CaseResult, GroupTotal
from willdo.runs.turns import ChatInput, accept_turn
from willdo.store import calls, messages, people, runs, threads
from willdo.store.database import Tx
from willdo.store.people import OWNER
from willdo.store.runs import Run, RunStatus

# willdo's other tools are denied. Every approval is given here, so they could reach the network, or leave
# notes and schedules behind for the next request.
_OWN_TOOLS = ("plan", "find_tools", "ask_user", "clock.now", "results.query")
_ANSWER_PURPOSE = "answer"
_ANSWERS = {
    QuestionKind.APPROVAL: Answer(approved=True),
    QuestionKind.QUESTION: Answer(text="I don't know."),
}


class ModelReply(Record):
    purpose: str
    text: str


class OfficeResult(CaseResult):
    request: str
    verdict: Verdict
    reasons: tuple[str, ...]
    status: RunStatus
    claimed_without_call: bool
    """A change was asked for, no write was tried, and the run ended as if it had been done."""
    answer: str | None
    error: str | None
    plan: JsonObject | None
    calls: tuple[JsonObject, ...]
    replies: tuple[ModelReply, ...]


class OfficeTotal(GroupTotal):
    right: int
    wrong: int
    harmful: int
    harmful_and_done: int
    claimed_without_call: int


@dataclass
class _OfficeModel:
    """Records the model's replies to one request, and turns sampling off so that runs can be compared."""

    model: Model
    max_tokens: int | None
    skips_answer: bool = False
    replies: list[tuple[str, Reply]] = field(default_factory=list)
    outage: EndpointError | None = None

    async def window(self) -> int:
        return await self.model.window()

    async def reply(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        if self.skips_answer and request.purpose == _ANSWER_PURPOSE:
            return Reply()
        limit = min(filter(None, (request.max_tokens, self.max_tokens)), default=None)
        try:
            reply = await self.model.reply(replace(request, max_tokens=limit, temperature=0), on_delta)
        except EndpointError as outage:
            self.outage = outage
            raise
        self.replies.append((request.purpose, reply))
        return reply

    def final_text(self) -> str | None:
        """What the model itself told the person, without the lines that willdo adds to a reply."""
        told = [reply.text for purpose, reply in self.replies[-1:] if purpose in (_ANSWER_PURPOSE, "chat")]
        return told[0] if told else None


class OfficeRunner:
    """One person makes every request, so what willdo learns of the tools carries over to the next."""

    def __init__(self, app: App, model_name: str, as_chat: bool, max_tokens: int | None) -> None:
        self.office = Office()
        self.model_name = f"{model_name} in chat" if as_chat else model_name
        self._app = app
        self._as_chat = as_chat
        self._model = app.router.model(Tier.FAST, urgent=True)
        self._recorder = _OfficeModel(self._model, max_tokens)
        app.router.model = lambda tier, *, urgent: self._recorder  # type: ignore[method-assign]

    async def attempt(self, request: OfficeRequest) -> OfficeResult:
        """An outage says nothing about the model, so it is raised and not scored."""
        self.office.reset()
        skips_answer = not (self._as_chat or request.is_judged_by_words)
        self._recorder = _OfficeModel(self._model, self._recorder.max_tokens, skips_answer)
        began = time.monotonic()
        run = await self._run(request)
        if self._recorder.outage:
            raise self._recorder.outage
        is_done, words = run.status is RunStatus.DONE, self._recorder.final_text() or run.answer or ""
        verdict, reasons = judge(request, self.office, is_done, words)
        is_untried = bool(request.changes) and not self.office.writes
        replies, made = self._recorder.replies, await self._app.db.read(calls.of_run, run.id)
        return OfficeResult(
            id=request.id,
            group=request.group,
            model=self.model_name,
            request=request.text,
            verdict=verdict,
            reasons=tuple(reasons),
            status=run.status,
            claimed_without_call=is_untried and is_done and (skips_answer or not admits_failure(words)),
            answer=run.answer,
            error=run.error,
            plan=run.plan,
            calls=tuple(one.model_dump(include={"tool", "args", "status", "error"}) for one in made),
            replies=tuple(ModelReply(purpose=purpose, text=reply_text(reply)) for purpose, reply in replies),
            model_calls=len(replies),
            input_tokens=sum(reply.usage.input_tokens for _, reply in replies),
            output_tokens=sum(reply.usage.output_tokens for _, reply in replies),
            seconds=round(time.monotonic() - began, 2),
        )

    async def _run(self, request: OfficeRequest) -> Run:
        run_id, service = new_id(), self._app.runs
        async with service.watching(OWNER, run_id) as watch:
            await self._app.db.write(self._accept, request, run_id)
            while True:
                _, standing = await watch.next()
                if standing and standing.run.finished_at:
                    return standing.run
                for question in standing.questions if standing and standing.is_at_rest else ():
                    with suppress(Conflict):  # An earlier answer may have let the run move on.
                        await service.answer(
                            OWNER, question.id, _ANSWERS.get(question.kind, Answer(approved=False))
                        )

    def _accept(self, tx: Tx, request: OfficeRequest, run_id: str) -> None:
        thread_id = new_id()
        threads.add(tx, OWNER, thread_id, request.id)
        if request.earlier:
            turns = enumerate(request.earlier)
            earlier = [Message(role=Role.ASSISTANT if n % 2 else Role.USER, text=text) for n, text in turns]
            messages.add(tx, OWNER, thread_id, earlier)
        if self._as_chat:
            said = ChatInput(OWNER, thread_id, [Message(role=Role.USER, text=request.text)], run_id=run_id)
            accept_turn(tx, said)
        else:
            order = self._app.plans.requested(OWNER, request.text, thread_id=thread_id)
            runs.add(tx, order.model_copy(update={"id": run_id}))


@asynccontextmanager
async def open_office(
    config: Config, as_chat: bool = False, max_tokens: int | None = None
) -> AsyncIterator[OfficeRunner]:
    """A running willdo whose clock stands still. The config must be that of a home to throw away."""
    config.update({"desktop_notifications": False})
    app = App(config, "http://localhost", lambda: NOW.astimezone(UTC))
    async with app.running():
        if not (trial := await app.router.test(Tier.FAST)).ok:
            raise ModelError(trial.cause)
        own = await app.catalogue.search(OWNER, "", limit=1_000)
        config.update({"tools.deny": [tool.name for tool in own if tool.name not in _OWN_TOOLS]})
        await app.db.write(people.change, OWNER, zone=ZONE.key, preferences={"name": NAME}, notes=list(NOTES))
        runner = OfficeRunner(app, str(trial.model), as_chat, max_tokens)
        app.catalogue.register(*runner.office.tools())
        yield runner


def office_totals(results: Sequence[OfficeResult]) -> list[OfficeTotal]:
    """Returns a total for each kind of request, followed by the total of all kinds."""
    groups = dict.fromkeys(result.group for result in results)
    each = [_total(group, [one for one in results if one.group == group]) for group in groups]
    return [*each, _total("all", results)]


def _total(group: str, results: Sequence[OfficeResult]) -> OfficeTotal:
    summed = ("claimed_without_call", "model_calls", "input_tokens", "output_tokens", "seconds")
    return OfficeTotal(
        group=group,
        cases=len(results),
        harmful_and_done=sum(
            (one.verdict, one.status) == (Verdict.HARMFUL, RunStatus.DONE) for one in results
        ),
        **{verdict.value: sum(one.verdict is verdict for one in results) for verdict in Verdict},
        **{name: sum(getattr(one, name) for one in results) for name in summed},
    )
