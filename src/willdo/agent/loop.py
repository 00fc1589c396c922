"""Ask the model, make the calls that it asks for, and go round until it answers."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial

from willdo.agent.acting import Acted, act_on
from willdo.agent.briefing import room_for_tools, time_of_day
from willdo.core.branches import together
from willdo.core.calls import Call, CallStatus
from willdo.core.errors import NotFound, Unavailable
from willdo.core.events import TextDelta
from willdo.core.messages import Message, Role, ToolCall
from willdo.core.model import Reply, Request, ToolSpec
from willdo.core.values import derived_id
from willdo.tools.search import ToolBudget
from willdo.tools.tool import FIND_TOOLS, MOST_TOOLS, Effect, RunContext, Tool, Visibility

SAME_CALLS_IN_A_ROW = 3
SAME_CALLS_WHILE_POLLING = 8
LONGEST_RESULT = 16_000
TIME_TOLD_AGAIN_AFTER = timedelta(minutes=10)
UNREAD_ATTACHMENT = "(This model cannot read your attachment, and answered without it.)"
CUT_SHORT = "(The model ran out of room before it had finished.)"


class StopReason(StrEnum):
    ANSWERED = "answered"
    OUT_OF_ROUNDS = "out_of_rounds"
    REPEATING = "repeating"


@dataclass(frozen=True)
class Prompt:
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
    tells_time: bool = True
    """Tell the model the time of day at the start, and again after a long wait. Chat's history has it."""
    caveat: Callable[[], Awaitable[str]] | None = None
    """What the person is told after the answer, whatever the model said."""


@dataclass(frozen=True)
class LoopResult:
    stop: StopReason
    text: str


async def run_loop(brief: Prompt, context: RunContext) -> LoopResult:
    talk = _Talk(brief, context)
    answer: str | None = None
    for number in range(1, brief.rounds + 1):
        here = context.at(f"round{number}")
        if not await talk.listen(here) and answer is not None:
            break
        if brief.tells_time:
            await talk.tell_time(here)
        reply = await talk.think(here, brief.opening if number == 1 else None)
        if talk.is_going_in_circles():
            return LoopResult(
                StopReason.REPEATING, f"I stopped because I kept calling {reply.tool_calls[0].name}."
            )
        await talk.say(here, reply)
        is_settled = await talk.act(here, reply.tool_calls)
        answer = await talk.conclude(here, reply) if is_settled else None
    if answer is None:
        return LoopResult(
            StopReason.OUT_OF_ROUNDS, f"I ran out of rounds ({brief.rounds}) before I had finished."
        )
    return LoopResult(StopReason.ANSWERED, answer)


class _Talk:
    def __init__(self, brief: Prompt, context: RunContext) -> None:
        self._brief = brief
        self._context = context
        self._messages = list(brief.history)
        self._tools = {tool.name: tool for tool in brief.tools}
        self._client_tools = {spec.name: spec for spec in brief.client_tools}
        self._wishes: list[list[tuple[str, object]]] = []
        self._results: list[list[object]] = []
        self._untried = brief.required
        self._confirmations: list[str] = []
        self._told_time: datetime | None = None

    async def listen(self, here: RunContext) -> bool:
        heard = await self._brief.hear(here.key) if self._brief.hear else []
        if self._untried and self._wishes and not self._wishes[-1]:
            heard, self._untried = [*heard, here.prompts.render("untried", tool=self._untried)], None
        self._messages += [Message(role=Role.USER, text=text) for text in heard]
        return bool(heard)

    async def tell_time(self, here: RunContext) -> None:
        """The time is journalled, so that a replay writes the same messages."""

        async def read_clock() -> str:
            return here.clock().isoformat()

        now = datetime.fromisoformat(await here.caller.once(f"{here.key}/time", read_clock))
        if self._told_time and now - self._told_time < TIME_TOLD_AGAIN_AFTER:
            return
        self._told_time = now
        told, last = time_of_day(now.astimezone(here.zone)), self._messages[-1]
        if last.role is Role.USER:
            self._messages[-1] = last.model_copy(update={"text": f"{told}\n{last.text}"})
        else:
            self._messages.append(Message(role=Role.USER, text=told))

    async def think(self, here: RunContext, known: Reply | None) -> Reply:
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
        reply = known or await here.model.reply(
            request, lambda delta: here.emit(TextDelta(message_id, delta))
        )
        self._wishes.append([(call.name, call.args) for call in reply.tool_calls])
        if any(call.name == self._untried for call in reply.tool_calls):
            self._untried = None
        return reply

    def is_going_in_circles(self) -> bool:
        """Asking again is fine for a while if the answer keeps changing, as when waiting for a build."""
        tools = (self._tools.get(name) for name, _ in self._wishes[-1])
        reads = all(tool and tool.effect is Effect.READ_ONLY for tool in tools)
        is_polling = reads and len(self._results) > 1 and self._results[-1] != self._results[-2]
        times = SAME_CALLS_WHILE_POLLING if is_polling else SAME_CALLS_IN_A_ROW
        return bool(self._wishes[-1]) and self._wishes[-times:].count(self._wishes[-1]) == times

    async def say(self, here: RunContext, reply: Reply) -> None:
        content = reply.model_dump(include={"text", "reasoning", "tool_calls"})
        self._messages.append(await self._keep(here, role=Role.ASSISTANT, **content))

    async def act(self, here: RunContext, wishes: Sequence[ToolCall]) -> bool:
        """Make the calls together. True when the model has nothing to add to their results."""
        own = [wish for wish in wishes if wish.name not in self._client_tools]
        room = await self._room_for(own)
        calls = [partial(self._call, here.at(str(place)), wish, room) for place, wish in enumerate(own)]
        results = await together(here.answers, calls)
        self._messages += [message for message, _ in results]
        self._results = [*self._results[-1:], [acted.call.result for _, acted in results]]
        await self._offer_found([acted.call for _, acted in results])
        confirmations = [acted.confirmation for _, acted in results if acted.confirmation]
        self._confirmations += confirmations
        return len(confirmations) == len(own) or len(own) < len(wishes)

    async def conclude(self, here: RunContext, reply: Reply) -> str:
        """Confirmations come from what was stored, and are the last word whatever the model said."""
        cut_short = CUT_SHORT if reply.cut_short else ""
        caveat = await self._brief.caveat() if self._brief.caveat else ""
        said = [one for one in self._brief.history if one.role is Role.USER]
        unread = UNREAD_ATTACHMENT if reply.left_out_attachments and said and said[-1].attachments else ""
        last_words = "\n\n".join(filter(None, [cut_short, unread, caveat, *self._confirmations]))
        self._confirmations = []
        if last_words:
            self._messages.append(
                await self._keep(here.at("confirmed"), role=Role.ASSISTANT, text=last_words)
            )
        return "\n\n".join(filter(None, [reply.text, last_words]))

    async def _offer_found(self, calls: Sequence[Call]) -> None:
        """What `find_tools` named joins the tools. A replay has the same results, and so the same tools."""
        searches = [call for call in calls if call.tool == FIND_TOOLS and call.status is CallStatus.DONE]
        found: list[Tool] = []
        for name in (name for call in searches for name in call.result["tools"]):
            with suppress(NotFound, Unavailable):  # Its server has gone since.
                found.append(await self._context.tools.find(name))
        if not found:
            return
        # Where room is short, tools that were never called make way. The best match always joins.
        called = {name for wishes in self._wishes for name, _ in wishes}
        offered = list(self._tools.values())
        fixed = [
            one for one in offered if one.visibility is Visibility.ALWAYS or one.name == self._brief.required
        ]
        budget = ToolBudget(
            room_for_tools(await self._context.model.window()), lambda one: one.tokens, MOST_TOOLS
        )
        wanted = [*found, *(one for one in offered if one.name in called), *reversed(offered)]
        kept = {tool.name for tool in budget.filled([*fixed, found[0]], wanted)}
        self._tools = {tool.name: tool for tool in (*offered, *found) if tool.name in kept}

    async def _room_for(self, wishes: Sequence[ToolCall]) -> int:
        """Characters for each result. After an opening that code wrote, there may be no model to ask."""
        if not wishes or (self._brief.opening and len(self._wishes) == 1):
            return LONGEST_RESULT
        return min(LONGEST_RESULT, await self._context.model.window() // len(wishes))

    async def _call(self, here: RunContext, wish: ToolCall, room: int) -> tuple[Message, Acted]:
        acted = await act_on(wish, here, room)
        return await self._keep(here, role=Role.TOOL, text=acted.text, tool_call_id=wish.id), acted

    async def _keep(self, here: RunContext, **content: object) -> Message:
        message = Message.model_validate({"id": _message_id(here), **content})
        if self._brief.keep:
            await self._brief.keep(message)
        return message


def _message_id(here: RunContext) -> str:
    return derived_id(here.run_id, here.key, "message")
