"""Mending a model's plan where only one reading is possible. A call that writes gets no guesses."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

from willdo.core.values import Json, JsonObject
from willdo.plans.check import bind, types_taken
from willdo.plans.fields import mend_fields
from willdo.plans.plan import Plan, Step
from willdo.plans.references import ITEM, Reference, alone, join, map_strings, names_in, split
from willdo.tools.arguments import mend_arguments
from willdo.tools.tool import Effect, Tool

_BRACED = re.compile(r"\$?\{(([A-Za-z_]\w*)(?:\.[A-Za-z_]\w*|\[-?\d+\])*)\}", re.ASCII)


def mend(plan: Plan, tools: Sequence[Tool], earlier: Sequence[Step] = ()) -> tuple[Plan, list[str]]:
    """The mended plan, and the doubts that the check would not raise. `earlier` steps may be referred to."""
    by_name = {tool.name: tool for tool in tools}
    sources = {step.id: (step, by_name.get(step.tool or "")) for step in earlier}
    steps, doubts = [], []
    for step in plan.steps:
        tool = _meant(step.tool, by_name) if step.tool else None
        step = _with_references(step, sources)
        if tool:
            step = _with_arguments(bind(step, tool), tool)
        step, doubted = mend_fields(step, tool, sources)
        doubts += [f"Step {step.id}: {doubt}" for doubt in doubted]
        sources[step.id] = step, tool
        steps.append(step)
    return Plan(steps=tuple(steps)), doubts


def only_near(written: str, names: Iterable[str]) -> str | None:
    near = get_close_matches(written[:200], names, n=2, cutoff=0.85)
    return near[0] if len(near) == 1 and re.findall(r"\d", near[0]) == re.findall(r"\d", written) else None


def _meant(name: str, tools: Mapping[str, Tool]) -> Tool | None:
    if exact := tools.get(name) or tools.get(name.replace("__", ".")):
        return exact
    typed = name.casefold()
    same = [one for one in tools if typed in (one.casefold(), one.casefold().partition(".")[2])]
    same = same or [one for one in tools if one.casefold().rpartition(".")[2] == typed.rpartition(".")[2]]
    guess = same[0] if len(same) == 1 else None if same else only_near(name, tools)
    return tools[guess] if guess and tools[guess].effect is Effect.READ_ONLY else None


def _with_references(step: Step, ids: Collection[str]) -> Step:
    """`"Hello {user.name}"` with no `f` before it, where `user` is an earlier step."""

    def read(text: str) -> list[str | Reference]:
        parts: list[str | Reference] = []
        position = 0
        for braces in _BRACED.finditer(text):
            if braces[2] in ids or (braces[2] == ITEM and step.for_each is not None):
                parts += [text[position : braces.start()], Reference(braces[1])]
                position = braces.end()
        return [*parts, text[position:]]

    def mended(text: str) -> Json:
        return join(
            [one for part in split(text) for one in (read(part) if isinstance(part, str) else [part])]
        )

    return step.with_values(lambda value: map_strings(value, mended))


def _with_arguments(step: Step, tool: Tool) -> Step:
    if step.args is None:
        return step
    args, after = dict(step.args), step.after
    if "after" not in tool.parameters.get("properties", ()) and (waits := names_in(args.get("after"))):
        del args["after"]
        after = (*after, *waits)
    args = mend_arguments(tool, args)
    if tool.effect is Effect.READ_ONLY:
        args = _in_lists(_with_missing_name(args, tool), tool)
    return step.changed(args=args, after=after)


def _with_missing_name(args: JsonObject, tool: Tool) -> JsonObject:
    """One argument that the tool does not have, while the only one that it requires is missing."""
    strays = [name for name in args if name not in tool.parameters.get("properties", args)]
    required = tool.parameters.get("required", ())
    if len(strays) != 1 or len(required) != 1 or required[0] in args:
        return args
    return {required[0] if name in strays else name: value for name, value in args.items()}


def _in_lists(args: JsonObject, tool: Tool) -> JsonObject:
    """One value that is written out, where only a list is taken."""
    single = [
        name for name, value in args.items() if isinstance(value, str | int | float) and not alone(value)
    ]
    return args | {name: [args[name]] for name in single if types_taken(tool, name) == {"array"}}
