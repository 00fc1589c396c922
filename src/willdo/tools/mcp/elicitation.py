"""A server's question, put to the person whose call it belongs to."""

import asyncio
import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mcp.types import ElicitRequestParams, ElicitRequestURLParams, ElicitResult

from willdo.core.calls import Answer, Ask, QuestionKind
from willdo.core.errors import InvalidInput
from willdo.core.values import JsonObject
from willdo.tools.arguments import filled_form
from willdo.tools.results import parsed
from willdo.tools.tool import Context

_ROUTING_SECONDS = 5
_TRIES = 3
_YES_OR_NO = dict.fromkeys(("yes", "y", "ok", "done", "true"), True) | dict.fromkeys(
    ("no", "n", "false"), False
)


@dataclass(eq=False)
class OpenCall:
    tool: str
    context: Context
    variables: contextvars.Context = field(default_factory=contextvars.copy_context)
    questions: list[asyncio.Task[ElicitResult]] = field(default_factory=list)
    http_status: int | None = None

    @property
    def is_asking(self) -> bool:
        return any(not question.done() for question in self.questions)


CURRENT_CALL: contextvars.ContextVar[OpenCall | None] = contextvars.ContextVar("current_call", default=None)
"""The SDK carries this to the callback wherever the protocol says which call a question is about."""


class OpenCalls:
    """The calls in flight on one connection."""

    def __init__(self) -> None:
        self.calls: list[OpenCall] = []
        self._unrouted: list[object] = []

    @contextmanager
    def track(self, tool: str, context: Context) -> Iterator[OpenCall]:
        call = OpenCall(tool, context)
        self.calls.append(call)
        token = CURRENT_CALL.set(call)
        try:
            yield call
        finally:
            CURRENT_CALL.reset(token)
            self.calls.remove(call)
            for question in call.questions:
                question.cancel()

    async def elicit(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        call = CURRENT_CALL.get() or await self._asker()
        if call is None or call not in self.calls:
            return ElicitResult(action="cancel")
        question = asyncio.create_task(_put(params, call), context=call.variables.copy())
        call.questions.append(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
        return ElicitResult(action="cancel") if question.cancelled() else question.result()

    async def _asker(self) -> OpenCall | None:
        """The older protocol over stdio does not say which call asks. But only the others can end."""
        suspects, ticket = list(self.calls), object()
        self._unrouted.append(ticket)
        try:
            for _ in range(_ROUTING_SECONDS * 20):
                suspects = [call for call in suspects if call in self.calls and not call.is_asking]
                if len(suspects) <= len(self._unrouted):
                    break
                await asyncio.sleep(0.05)
            if len({call.context.owner for call in suspects}) != 1:
                return None  # A guess could show one person's question to another.
            # A server mostly asks as a call begins, so the latest calls go with the questions in their order.
            latest = suspects[-len(self._unrouted) :]
            return latest[min(self._unrouted.index(ticket), len(latest) - 1)]
        finally:
            self._unrouted.remove(ticket)


async def _put(params: ElicitRequestParams, call: OpenCall) -> ElicitResult:
    if isinstance(params, ElicitRequestURLParams):
        text, form = f"{params.message}\n{params.url}", None
    else:
        text, form = params.message, params.requested_schema
    ask = Ask(kind=QuestionKind.ELICITATION, text=text, form=form, tool=call.tool)
    for _ in range(_TRIES):
        answer = await call.context.caller.ask_and_hold(call.context.key, ask)
        try:
            return _result(answer, form)
        except InvalidInput as error:
            ask = ask.model_copy(update={"text": f"{text}\nThat answer does not fit. {error}"})
    return ElicitResult(action="cancel")


def _result(answer: Answer, form: JsonObject | None) -> ElicitResult:
    """Words fill a form of one field, since a terminal or a chat has nothing else to answer with."""
    fields = (form or {}).get("properties") or {}
    said = _YES_OR_NO.get((answer.text or "").strip(" .!").lower()) if answer.text else answer.approved
    if answer.approved is False or (not fields and not said):
        return ElicitResult(action="decline")
    if not form or not fields:
        return ElicitResult(action="accept", content=form and {})
    values = answer.args or parsed(answer.text or "{}")
    needed = form.get("required") or list(fields)
    if not answer.args and len(needed) == 1:
        if fields.get(needed[0], {}).get("type") == "boolean" and said is not None:
            values = {needed[0]: said}
        elif answer.text:
            values = {needed[0]: answer.text}
    if not isinstance(values, dict):
        raise InvalidInput(f"It takes a value for each of {', '.join(needed)}.")
    return ElicitResult(action="accept", content=filled_form(form, values))
