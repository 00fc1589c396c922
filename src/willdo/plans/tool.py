"""The `plan` tool, through which a chat turn or a job hands over work of several steps."""

from willdo.core.values import Json, JsonObject
from willdo.plans.running import plan_and_answer
from willdo.tools.tool import Audience, Bookkeeping, Context, Prominence, Tool


async def _plan(args: JsonObject, context: Context) -> Json:
    outcome = await plan_and_answer(args["request"], context, answer=False)
    return {"ok": outcome.ok, "report": outcome.report}


plan_tool = Tool(
    name="plan",
    description="Do a task that needs several tool calls, or a tool that is not listed. Returns the results.",
    parameters={
        "type": "object",
        "properties": {
            "request": {"type": "string", "minLength": 1, "description": "The task, with every detail"}
        },
        "required": ["request"],
    },
    handler=_plan,
    bookkeeping=Bookkeeping.PLAIN,
    audiences=frozenset({Audience.CHAT, Audience.JOB, Audience.SCHEDULED}),
    prominence=Prominence.ALWAYS,
    composite=True,
)
