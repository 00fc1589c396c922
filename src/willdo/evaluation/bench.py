"""Puts one request to a model as a chat turn or the planner would. No tool is ever called."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import cast
from zoneinfo import ZoneInfo

from willdo.agent import briefing
from willdo.core.branches import Answers
from willdo.core.calls import Caller
from willdo.core.messages import Message, Role, ToolCall
from willdo.core.model import Model, Reply, Request
from willdo.core.prompts import Prompts
from willdo.evaluation.nestful import Score
from willdo.plans import Background, Plan
from willdo.plans.planner import write_plan
from willdo.runs.turns import chat_tools
from willdo.tools.schemas import repair_arguments
from willdo.tools.tool import Audience, RunContext, Tool, Toolbox

# A fixed day and no sampling, so that two runs can be compared.
NOW = datetime(2027, 1, 15, 9, tzinfo=UTC).astimezone(ZoneInfo("UTC"))
_REPLY_TOKENS = 1_024


@dataclass(frozen=True)
class Case:
    id: str
    group: str
    attempt: "Callable[[Bench], Awaitable[Score]]"
    is_plan: bool = False


@dataclass(frozen=True)
class Bench:
    model: Model
    prompts: Prompts
    own_tools: Toolbox
    """What chat has in a new home."""

    async def first_reply(
        self, request: str, notes: Sequence[str] = (), tools: Sequence[Tool] | None = None
    ) -> Reply:
        """The opening of a turn in a new thread, with its calls repaired as the path of a call would."""
        window = await self.model.window()
        shown = await chat_tools(self.own_tools, request, window, has_jobs=False) if tools is None else tools
        system = briefing.system_message(self.prompts.render("chat"), NOW, [briefing.about_notes(notes)])
        said = [Message(role=Role.USER, text=f"{briefing.time_of_day(NOW)}\n{request}")]
        specs = [tool.spec for tool in shown]
        reply = await self.model.reply(Request("eval", "chat", system, said, specs, _REPLY_TOKENS, 0))
        return reply.model_copy(
            update={"tool_calls": tuple(_repaired(one, shown) for one in reply.tool_calls)}
        )

    async def plan(self, request: str, tools: Toolbox) -> Plan:
        context = RunContext(
            owner="owner",
            run_id="eval",
            key="",
            audience=Audience.PLAN,
            zone=ZoneInfo("UTC"),
            clock=lambda: NOW,
            model=self.model,
            caller=cast("Caller", None),
            tools=tools,
            prompts=self.prompts,
            emit=lambda event: None,
            answers=Answers(),
            request=request,
        )
        return await write_plan(context, Background())

    def using(self, model: Model) -> "Bench":
        return replace(self, model=model)


def _repaired(call: ToolCall, tools: Sequence[Tool]) -> ToolCall:
    tool = next((tool for tool in tools if tool.name == call.name), None)
    return call.model_copy(update={"args": repair_arguments(tool, call.args)}) if tool else call


def described(name: str, description: str, parameters: dict[str, object]) -> Tool:
    """A tool that can be shown and not called."""
    return Tool(name, description, parameters, _never_called)


async def _never_called(args: object, context: RunContext) -> None:
    raise NotImplementedError
