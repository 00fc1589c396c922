"""Ask the model, make the calls that it asks for, and go round until it answers."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from willdo.core.branches import together
from willdo.core.calls import Call, CallStatus
from willdo.core.errors import WilldoError
from willdo.core.events import Writing
from willdo.core.messages import Message, Role, ToolCall
from willdo.core.model import Reply, Request, ToolSpec
from willdo.core.values import derived_id, shorten
from willdo.tools.arguments import mend_arguments
from willdo.tools.results import excerpt
from willdo.tools.tool import Audience, Context, Tool

SAME_CALLS_IN_A_ROW = 3
LONGEST_RESULT = 16_000


class Stop(StrEnum):
    ANSWERED = "answered"
    OUT_OF_ROUNDS = "out_of_rounds"
    REPEATING = "repeating"


@dataclass(frozen=True)
class Brief:
    """All that differs between a chat turn, a job and a scheduled task."""

    purpose: str
    system: str
    history: Sequence[Message]
    tools: Sequence[Tool]
    rounds: int
    thinking: bool = False
    client_tools: Sequence[ToolSpec] = ()
    """Tools that the front end runs. A call to one hands the turn back to it."""
    required: str | None = None
    """A tool that the work is for. A model that answers without trying it is reminded, once."""
    opening: Reply | None = None
    """A first reply that code worked out, in place of the model's."""
    keep: Callable[[Message], Awaitable[None]] | None = None
    hear: Callable[[str], Awaitable[list[str]]] | None = None
    """What the person has said since the last round."""


@dataclass(frozen=True)
class Outcome:
    stop: Stop
    text: str


async def run_loop(brief: Brief, context: Context) -> Outcome:
    talk = _Talk(brief, context)
    answer: str | None = None
    for number in range(1, brief.rounds + 1):
        here = context.at(f"round{number}")
        if not await talk.listen(here) and answer is not None:
            break
        reply = await talk.think(here, brief.opening if number == 1 else None)
        if talk.is_going_in_circles():
            return Outcome(Stop.REPEATING, f"I stopped because I kept calling {reply.tool_calls[0].name}.")
        await talk.say(here, reply)
        is_settled = await talk.act(here, reply.tool_calls)
        answer = await talk.conclude(here, reply) if is_settled else None
    if answer is None:
        return Outcome(Stop.OUT_OF_ROUNDS, f"I ran out of rounds ({brief.rounds}) before I had finished.")
    return Outcome(Stop.ANSWERED, answer)


class _Talk:
    def __init__(self, brief: Brief, context: Context) -> None:
        self._brief = brief
        self._context = context
        self._messages = list(brief.history)
        self._tools = {tool.name: tool for tool in brief.tools}
        self._client_tools = {spec.name: spec for spec in brief.client_tools}
        self._wishes: list[list[tuple[str, object]]] = []
        self._untried = brief.required
        self._confirmations: list[str] = []

    async def listen(self, here: Context) -> bool:
        heard = await self._brief.hear(here.key) if self._brief.hear else []
        if self._untried and self._wishes and not self._wishes[-1]:
            heard, self._untried = [*heard, here.prompts.render("untried", tool=self._untried)], None
        self._messages += [Message(role=Role.USER, text=text) for text in heard]
        return bool(heard)

    async def think(self, here: Context, known: Reply | None) -> Reply:
        specs = {name: tool.spec for name, tool in self._tools.items()} | self._client_tools
        brief, message_id = self._brief, _message_id(here)
        request = Request(
            here.key,
            brief.purpose,
            brief.system,
            [*self._messages],
            [*specs.values()],
            thinking=brief.thinking,
        )
        reply = known or await here.model.reply(request, lambda delta: here.emit(Writing(message_id, delta)))
        self._wishes.append([(call.name, call.args) for call in reply.tool_calls])
        if any(call.name == self._untried for call in reply.tool_calls):
            self._untried = None
        return reply

    def is_going_in_circles(self) -> bool:
        latest = self._wishes[-SAME_CALLS_IN_A_ROW:]
        return bool(latest[-1]) and latest.count(latest[-1]) == SAME_CALLS_IN_A_ROW

    async def say(self, here: Context, reply: Reply) -> None:
        await self._add(
            here, Role.ASSISTANT, text=reply.text, reasoning=reply.reasoning, tool_calls=reply.tool_calls
        )

    async def act(self, here: Context, wishes: Sequence[ToolCall]) -> bool:
        """Make the calls together. True when the model has nothing to add to their results."""
        own = [wish for wish in wishes if wish.name not in self._client_tools]
        room = (
            min(LONGEST_RESULT, await here.model.window() // len(own))
            if own and not self._is_free()
            else 2_000
        )
        calls = [partial(self._call, here.at(str(place)), wish, room) for place, wish in enumerate(own)]
        results = await together(here.answers, calls)
        self._messages += [message for message, _ in results]
        confirmations = [confirmation for _, confirmation in results if confirmation]
        self._confirmations += confirmations
        return len(confirmations) == len(own) or len(own) < len(wishes)

    async def conclude(self, here: Context, reply: Reply) -> str:
        """Confirmations come from what was stored, and are the last word whatever the model said."""
        confirmed, self._confirmations = "\n\n".join(self._confirmations), []
        if confirmed:
            await self._add(here.at("confirmed"), Role.ASSISTANT, text=confirmed)
        return "\n\n".join(filter(None, [reply.text, confirmed]))

    def _is_free(self) -> bool:
        """No model has been asked yet, and there may be none."""
        return self._brief.opening is not None and len(self._wishes) == 1

    async def _call(self, here: Context, wish: ToolCall, room: int) -> tuple[Message, str | None]:
        call = await self._make(here, wish)
        done = call.status is CallStatus.DONE
        text = excerpt(call.result, call.id, room) if done else f"Not done. {shorten(call.error or '', room)}"
        message = Message(id=_message_id(here), role=Role.TOOL, text=text or "(empty)", tool_call_id=wish.id)
        if self._brief.keep:
            await self._brief.keep(message)
        return message, await self._confirmation(call)

    async def _make(self, here: Context, wish: ToolCall) -> Call:
        if wish.problem:
            unread = Call(
                key=here.key, step=wish.id, tool=wish.name, status=CallStatus.FAILED, error=wish.problem
            )
            return await here.caller.record(unread)
        args = wish.args
        with suppress(WilldoError):
            args = mend_arguments(self._tools[wish.name], args) if wish.name in self._tools else args
        return await here.caller.call(here.key, wish.name, args, step=wish.id)

    async def _confirmation(self, call: Call) -> str | None:
        message = call.result.get("message") if isinstance(call.result, dict) else None
        if self._context.audience is Audience.CHAT and call.tool and isinstance(message, str):
            with suppress(WilldoError):
                return message if (await self._context.tools.find(call.tool)).ends_turn else None
        return None

    async def _add(self, here: Context, role: Role, **content: object) -> None:
        self._messages.append(Message.model_validate({"id": _message_id(here), "role": role, **content}))
        if self._brief.keep:
            await self._brief.keep(self._messages[-1])


def _message_id(here: Context) -> str:
    return derived_id(here.run_id, here.key, "message")
