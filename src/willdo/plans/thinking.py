"""The steps that need a model at run time: reasoning, and filling a tool's arguments."""

import ast
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from willdo.core.branches import together
from willdo.core.errors import InvalidInput, ModelError, TooLarge, WilldoError
from willdo.core.model import Reply
from willdo.core.values import Json, JsonObject, as_text, shorten
from willdo.plans import syntax
from willdo.plans.listing import list_tool, type_text
from willdo.plans.prompting import Window, ask_model, size_of, time_there, within
from willdo.plans.result_types import read_result
from willdo.tools.tool import RunContext, Tool

MOST_PARTS = 64
_CANNOT = re.compile(r"\W*CANNOT\b\W*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Question:
    task: str
    data: JsonObject
    """What the model is to read, by name."""
    expect: str | None = None


async def think(question: Question, schema: JsonObject, context: RunContext) -> Json:
    """A value of the schema's type. A model that cannot give one fails the step."""

    async def answer() -> Json:
        system, wanted = context.prompts.render("plan_think"), _wanted(schema)
        prompt = await _prompt(question, wanted, system, context)
        reply = await ask_model(context.at("think"), "think", system, prompt)
        try:
            return _result(reply, schema)
        except InvalidInput:
            turns = prompt, shorten(reply.text, 200), f"That is not the form that is needed. {wanted}"
        reply = await ask_model(context.at("retry"), "think", system, *turns)
        try:
            return _result(reply, schema)
        except InvalidInput:
            said = shorten(reply.text.strip(), 200)
            raise ModelError(f"The model did not give {type_text(schema)}. It said: {said}") from None

    return await _kept(context.at("thought"), answer)


async def fill_arguments(question: Question, tool: Tool, context: RunContext) -> JsonObject:
    async def fill() -> Json:
        # Shown the output's fields, a small model writes those in place of the arguments.
        inputs_only = replace(tool, output=None)
        detailed = list_tool(inputs_only, detailed=True)
        listed = detailed if len(detailed) < await context.model.window() else list_tool(inputs_only)
        system = context.prompts.render("plan_arguments", tool=listed)
        prompt = await _prompt(question, "", system, context)
        reply = await ask_model(context.at("fill"), "arguments", system, prompt)
        return reply.tool_calls[0].args if reply.tool_calls else _arguments_in(_finished(reply), tool)

    args: JsonObject = await _kept(context.at("arguments"), fill)
    return args


async def _kept(context: RunContext, make: Callable[[], Awaitable[Json]]) -> Json:
    """A failure is kept too. Were it to succeed on replay, a later round may already have done its work."""

    async def attempt() -> Json:
        try:
            return {"value": await make()}
        except WilldoError as error:
            return {"error": str(error)}

    kept = await context.caller.once(context.key, attempt)
    if "error" in kept:
        raise ModelError(kept["error"])
    return kept["value"]


def _wanted(schema: JsonObject) -> str:
    if not schema:
        return ""
    if "enum" in schema:
        return f"Reply with exactly one of: {', '.join(map(as_text, schema['enum']))}"
    plain = {"boolean": "true or false", "integer": "one whole number", "number": "one number"}
    plain |= {"string": schema.get("format", "the text")}
    form = plain.get(schema.get("type", ""), f"JSON of the type {type_text(schema)}")
    return f"Reply with {form}, and nothing else."


def _finished(reply: Reply) -> str:
    if reply.cut_short or not reply.text.strip():
        raise ModelError("The model did not finish its reply. Ask it for less.")
    if (cannot := _CANNOT.match(reply.text)) or reply.refused:
        raise ModelError(
            f"The model could not do it: {shorten((cannot[1] if cannot else reply.text).strip(), 300)}"
        )
    return reply.text


def _result(reply: Reply, schema: JsonObject) -> Json:
    value = read_result(_finished(reply), schema)
    if value is None and "anyOf" not in schema:
        raise ModelError("The model found no result.")
    return value


async def _prompt(question: Question, wanted: str, system: str, context: RunContext) -> str:
    """All of the data, or notes on all of it that the model took part by part."""
    window = Window(await context.model.window())
    request = (
        f"The whole request: {shorten(context.request, window.tokens // 4)}\n" if context.request else ""
    )
    task, data = question.task, question.data
    if size_of(task) > (most := window.bytes_after(system, request) // 2):
        # Results were written into the task itself. Its two ends say what to do with them.
        data = data | {"the whole task": task}
        task = within(
            most // 2, lambda n: f"{question.task[: n // 2]}\n[…]\n{question.task[-(n // 2) - 1 :]}"
        )
    expect = f"\nExpected: {question.expect}" if question.expect else ""
    closing = f"Now: {time_there(context)}\n{request}Task: {task}{expect}"
    size = window.bytes_after(system, closing, wanted) - 300
    text = "\n".join(f"## {name}\n{as_text(value)}" for name, value in data.items())
    for depth in range(3):
        if size_of(text) <= size:
            return f"{text}\n\n{closing}\n{wanted}".strip()
        lines = (
            text.split("\n") if depth else [line for name in data for line in _lines(name, data[name], size)]
        )
        parts = _parts(lines, size - 300)
        work = [
            partial(_notes, part, f"{number} of {len(parts)}", closing, context.at(f"part{depth}.{number}"))
            for number, part in enumerate(parts, 1)
        ]
        notes = await together(context.answers, work)
        text = "\n".join(
            ["The data was read in parts, which do not overlap. Combine these notes on them.", *notes]
        )
    raise TooLarge("The notes on this data do not fit the model's window. Narrow it with Python first.")


async def _notes(part: str, place: str, closing: str, context: RunContext) -> str:
    system = context.prompts.render("plan_part")
    reply = await ask_model(context, "think", system, f"Part {place}:\n{part}\n\n{closing}")
    if reply.cut_short or reply.refused:
        raise ModelError(
            f"The model could not take notes on part {place} of the data. Narrow it with Python."
        )
    return f"Part {place}: {reply.text.strip()}"


def _lines(label: str, value: Json, size: int) -> Iterator[str]:
    """A line for each row, so that no part begins in the middle of one."""
    if isinstance(value, str):
        yield from [f"## {label}", *value.split("\n")]
    elif size_of(text := as_text(value)) <= size // 4 or not isinstance(value, list | dict):
        yield f"{label}: {text}"
    else:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lines(f"{label}.{key}" if isinstance(value, dict) else f"{label}[{key}]", item, size)


def _parts(lines: list[str], size: int) -> list[str]:
    if size < 200 or sum(map(size_of, lines)) > size * MOST_PARTS:
        raise TooLarge(
            f"The model would have to read this in more than {MOST_PARTS} parts. Narrow it with Python first."
        )
    parts: list[list[str]] = [[]]
    used, longest = 0, size // 4
    for piece in (line[at : at + longest] for line in lines for at in range(0, len(line) or 1, longest)):
        if used + size_of(piece) >= size and used:
            parts, used = [*parts, []], 0
        parts[-1].append(piece)
        used += size_of(piece) + 1
    return ["\n".join(part) for part in parts]


def _arguments_in(text: str, tool: Tool) -> JsonObject:
    import json_repair

    before, brace, rest = text.partition("{")
    args = _written_call(text, tool) if f"{tool.name}(" in before else json_repair.loads(brace + rest)
    if not isinstance(args, dict):
        raise ModelError(f"The model gave no arguments. It said: {shorten(text, 200)}")
    is_wrapped = "arguments" not in tool.parameters.get("properties", ()) and isinstance(
        args.get("arguments"), dict
    )
    return dict(args["arguments"]) if is_wrapped else args


def _written_call(text: str, tool: Tool) -> JsonObject | None:
    """The arguments of a call that is written as the tool was listed."""
    try:
        (call,) = syntax.call_sites(syntax.parse(syntax.without_prose(text)), [tool.name])
        named = {syntax.decode(one.arg or ""): ast.literal_eval(one.value) for one in call.keywords}
    except (ValueError, InvalidInput):
        return None
    return None if call.args else named
