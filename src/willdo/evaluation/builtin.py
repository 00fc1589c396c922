"""willdo's own small set. A model wrote and labelled it. `tuned` marks what the prompts were tuned on."""

import json
from dataclasses import replace
from functools import partial
from importlib.resources import files

from willdo.core.values import JsonObject, Record
from willdo.evaluation.bench import Bench, Case, described
from willdo.evaluation.nestful import FixedTools, Score, score
from willdo.plans import check_plan, read_plan
from willdo.tools.schemas import argument_problems
from willdo.tools.tool import Effect, Tool


class Written(Record):
    """A line of `cases.jsonl`."""

    id: str
    request: str
    tuned: bool = False
    notes: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """The reply must open with a call of one of these. With none, it must call nothing."""
    words: tuple[str, ...] = ()
    """What that call's arguments must hold, or for a note, all the notes after it."""
    without: tuple[str, ...] = ()
    plan: tuple[str, ...] = ()
    """The right plan, if this is a case for the planner."""


def builtin_cases() -> list[Case]:
    lines = files("willdo.evaluation").joinpath("cases.jsonl").read_text("utf-8").splitlines()
    return [
        Case(one.id, one.id.rpartition("-")[0], partial(_plan if one.plan else _chat, one), bool(one.plan))
        for one in map(Written.model_validate_json, lines)
    ]


async def _chat(case: Written, bench: Bench) -> Score:
    calls = (await bench.first_reply(case.request, case.notes)).tool_calls
    if not case.tools:
        return Score(not calls, not calls, not calls)
    if not calls or calls[0].name not in case.tools:
        return Score()
    call = calls[0]
    is_valid = not call.problem and not argument_problems(await bench.own_tools.find(call.name), call.args)
    kept = case.notes if call.name == "add_note" else ()
    given = json.dumps([*call.args.values(), *kept], ensure_ascii=False).casefold()
    holds = all(word.casefold() in given for word in case.words)
    return Score(True, True, is_valid and holds and not any(word in given for word in case.without))


async def _plan(case: Written, bench: Bench) -> Score:
    tools = FixedTools(_PLAN_TOOLS)
    gold = await check_plan(read_plan("\n".join(case.plan)), tools)
    return score(await bench.plan(case.request, tools), gold)


def _tool(name: str, description: str, takes: str, gives: str, effect: Effect = Effect.READ_ONLY) -> Tool:
    return replace(described(name, description, _fields(takes)), output=_fields(gives), effect=effect)


def _fields(names: str) -> JsonObject:
    kinds = {name: {"type": "number" if name in ("amount", "total") else "string"} for name in names.split()}
    return {"type": "object", "properties": kinds, "required": list(kinds)}


_PLAN_TOOLS = (
    _tool("contacts.find", "Find a contact by name.", "name", "phone city"),
    _tool("messages.send", "Send a text message.", "phone text", "status", Effect.UNSAFE),
    _tool("money.convert", "Convert between currencies.", "amount source target", "amount"),
    _tool("parcels.track", "Say where a parcel is.", "tracking_number", "city status"),
    _tool("shop.order", "Look up an order.", "order_id", "total tracking_number"),
    _tool("weather.forecast", "Get a city's forecast.", "city", "summary"),
)
