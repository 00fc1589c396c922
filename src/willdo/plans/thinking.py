"""The steps that need a model at run time: reasoning, and filling a tool's arguments."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from willdo.core.errors import ModelError, WilldoError
from willdo.core.values import Json, JsonObject, as_text, shorten
from willdo.plans.asking import Room, ask, today, within
from willdo.plans.check import bind
from willdo.plans.digest import digest
from willdo.plans.endings import Ending
from willdo.plans.forms import read_plan
from willdo.plans.listing import list_tool
from willdo.plans.plan import Step
from willdo.plans.references import ITEM, names_in, references_in
from willdo.plans.resolve import resolve
from willdo.tools.arguments import mend_arguments
from willdo.tools.results import parsed
from willdo.tools.tool import Context, Tool


async def reason(step: Step, scope: JsonObject, inputs: Mapping[str, Ending], context: Context) -> Json:
    async def think() -> Json:
        system = context.prompts.render("plan_think")
        reply = await ask(
            context.at("think"), "think", system, await _brief(step, scope, inputs, context, system)
        )
        if reply.cut_short or not reply.text.strip():
            raise ModelError("The model did not finish its reply. Ask it for less.")
        value = parsed(_unfenced(reply.text))
        return value if isinstance(value, dict | list | bool) else reply.text.strip()

    return await _kept(context.at("thought"), think)


async def fill_arguments(
    step: Step, tool: Tool, scope: JsonObject, inputs: Mapping[str, Ending], context: Context
) -> JsonObject:
    async def fill() -> Json:
        # Shown the output's fields, a small model writes those in place of the arguments.
        inputs_only = replace(tool, output=None)
        detailed = list_tool(inputs_only, detailed=True)
        listed = detailed if len(detailed) < await context.model.window() else list_tool(inputs_only)
        system = context.prompts.render("plan_arguments", tool=listed)
        brief = await _brief(step, scope, inputs, context, system)
        reply = await ask(context.at("fill"), "arguments", system, brief)
        if reply.cut_short:
            raise ModelError(
                "The model ran out of room while it wrote the arguments. Write them in the plan."
            )
        args = reply.tool_calls[0].args if reply.tool_calls else _read_arguments(reply.text, tool)
        return mend_arguments(tool, args)

    args: JsonObject = await _kept(context.at("arguments"), fill)
    return args


async def _kept(context: Context, make: Callable[[], Awaitable[Json]]) -> Json:
    """A failure is kept too. Were it to succeed on replay, a replan may already have done its work."""

    async def attempt() -> Json:
        try:
            return {"value": await make()}
        except WilldoError as error:
            return {"error": str(error)}

    kept = await context.caller.once(context.key, attempt)
    if "error" in kept:
        raise ModelError(kept["error"])
    return kept["value"]


async def _brief(
    step: Step, scope: JsonObject, inputs: Mapping[str, Ending], context: Context, system: str
) -> str:
    room = Room(await context.model.window())
    written = step.task or ""
    written += f"\nItem: ${{{ITEM}}}" if step.for_each is not None and ITEM not in names_in(written) else ""
    written += "".join(f"\n{name}: ${{{name}}}" for name in step.after if name in context.variables)
    # What the task quotes is in the task already, and an item's step has no need of the whole list.
    shown = {name: ending for name, ending in inputs.items() if name in step.after}
    request = f"The whole request: {shorten(context.request, room.window // 4)}\n" if context.request else ""
    expect = f"\nExpected: {step.expect}" if step.expect else ""
    frame = f"Now: {today(context)}\n{request}"
    size = room.bytes_after(system, frame, written, expect)
    share = max(size // (len(list(references_in(written))) + bool(shown) or 1), 1)
    task = resolve(written, scope, lambda found: within(share, lambda most: shorten(as_text(found), most)))
    results = digest(shown, min(size, room.bytes_after(system, frame, task, expect))) if shown else ""
    return f"{results}\n\n{frame}Task: {task}{expect}".strip()


def _read_arguments(text: str, tool: Tool) -> JsonObject:
    import json_repair

    before, brace, rest = _unfenced(text).partition("{")
    if f"{tool.name}(" in before:
        args = resolve(bind(read_plan(text, "The model's call").steps[0], tool).args, {})
    else:
        args = json_repair.loads(brace + rest)
    if not isinstance(args, dict):
        raise ModelError(f"The model gave no arguments. It said: {shorten(text, 200)}")
    is_wrapped = "arguments" not in tool.parameters.get("properties", ()) and isinstance(
        args.get("arguments"), dict
    )
    return dict(args["arguments"]) if is_wrapped else args


def _unfenced(text: str) -> str:
    text = text.strip()
    return text.partition("\n")[2].removesuffix("```") if text.startswith("```") else text
