"""Loads and samples the cases to score, and defines willdo's own small set.

A model wrote and labelled that set. `tuned` marks the cases that the prompts were tuned on.
"""

import json
import random
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from willdo.core.errors import InvalidInput
from willdo.core.values import JsonObject, Record
from willdo.evaluation import nestful
from willdo.evaluation.bfcl import bfcl_cases
from willdo.evaluation.harness import EvalCase, FixedTools, Harness, Score, stub_tool
from willdo.evaluation.office import test, tune
from willdo.evaluation.office.checks import OfficeRequest
from willdo.plans import check_plan, read_plan
from willdo.tools.schemas import argument_problems
from willdo.tools.tool import Effect, Tool

C = TypeVar("C", EvalCase, OfficeRequest)

_OTHER_TOOLS = 3
_HALVES = {"tune": tune.REQUESTS, "test": test.REQUESTS}


def load_cases(paths: Sequence[Path], only: Sequence[str] = (), sample: int | None = None) -> list[EvalCase]:
    """Loads the cases, or the built-in set if no path is given. `only` names groups or cases."""
    found = [case for path in paths for case in _cases_at(path)] if paths else builtin_cases()
    return _pick(list({case.id: case for case in found}.values()), only, sample)


def office_requests(only: Sequence[str] = (), sample: int | None = None) -> list[OfficeRequest]:
    """`only` may also name a half, and then the groups and cases are those of that half."""
    names = [name.strip().casefold() for name in only]
    halves = _HALVES.keys() & names or _HALVES.keys()
    requests = [one for half, written in _HALVES.items() if half in halves for one in written]
    return _pick(requests, [name for name in names if name not in _HALVES], sample)


def _pick(cases: list[C], only: Sequence[str], sample: int | None) -> list[C]:
    wanted = {name.strip().casefold() for name in only}
    if unknown := wanted - {name.casefold() for case in cases for name in (case.id, case.group)}:
        groups = ", ".join(dict.fromkeys(case.group for case in cases))
        raise InvalidInput(f"There is no group or case {min(unknown)}. The groups are {groups}.")
    cases = [case for case in cases if not wanted or wanted & {case.id.casefold(), case.group.casefold()}]
    # The whole list is shuffled with a fixed seed, so that a larger sample contains a smaller one.
    drawn = {case.id for case in random.Random(0).sample(cases, len(cases))[:sample]}
    return [case for case in cases if case.id in drawn]


def _cases_at(path: Path) -> list[EvalCase]:
    if path.name.endswith("-data.json") or (path.is_dir() and any(path.glob("*-data.json"))):
        return [
            EvalCase(f"nestful_{one.index}", "nestful", partial(_attempt_nestful, one), is_plan=True)
            for one in nestful.load_cases(path)
        ]
    files = sorted(path.glob("BFCL*.json")) if path.is_dir() else [path]
    if cases := [case for file in files for case in bfcl_cases(file)]:
        return cases
    raise InvalidInput(f"{path} holds no cases. Give BFCL's BFCL*.json or NESTFUL's *-data.json.")


async def _attempt_nestful(case: nestful.NestfulCase, harness: Harness) -> Score:
    return nestful.score(await harness.plan(case.request, case.toolbox(_OTHER_TOOLS)), case.gold)


class BuiltinCase(Record):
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


def builtin_cases() -> list[EvalCase]:
    lines = files("willdo.evaluation").joinpath("cases.jsonl").read_text("utf-8").splitlines()
    return [
        EvalCase(
            one.id,
            one.id.rpartition("-")[0],
            partial(_attempt_plan if one.plan else _attempt_chat, one),
            bool(one.plan),
        )
        for one in map(BuiltinCase.model_validate_json, lines)
    ]


async def _attempt_chat(case: BuiltinCase, harness: Harness) -> Score:
    calls = (await harness.first_reply(case.request, case.notes)).tool_calls
    if not case.tools:
        return Score(not calls, not calls, not calls)
    if not calls or calls[0].name not in case.tools:
        return Score()
    call = calls[0]
    is_valid = not call.problem and not argument_problems(await harness.own_tools.find(call.name), call.args)
    kept = case.notes if call.name == "add_note" else ()
    given = json.dumps([*call.args.values(), *kept], ensure_ascii=False).casefold()
    holds = all(word.casefold() in given for word in case.words)
    return Score(True, True, is_valid and holds and not any(word in given for word in case.without))


async def _attempt_plan(case: BuiltinCase, harness: Harness) -> Score:
    tools = FixedTools(_PLAN_TOOLS)
    gold = await check_plan(read_plan("\n".join(case.plan)), tools)
    return nestful.score(await harness.plan(case.request, tools), gold)


def _tool(name: str, description: str, takes: str, gives: str, effect: Effect = Effect.READ_ONLY) -> Tool:
    return stub_tool(name, description, _fields(takes), _fields(gives), effect)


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
