"""The Berkeley Function Calling Leaderboard's single-turn cases (Yan et al.), put to the chat prompt."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from willdo.core.errors import InvalidInput
from willdo.core.messages import ToolCall
from willdo.core.text import decode_text
from willdo.core.values import Json, JsonObject
from willdo.evaluation.harness import EvalCase, Harness, Score, stub_tool
from willdo.tools.tool import Tool

_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_LEFT_OUT = ""
"""Among a parameter's accepted values, this makes it optional."""


def bfcl_cases(path: Path) -> list[EvalCase]:
    """Reads one BFCL file. Its answers are in the file of the same name in `possible_answer/` beside it."""
    try:
        items = _lines(path)
        if "irrelevance" in path.name.lower():
            answers: JsonObject = {item["id"]: [] for item in items}
        else:
            answers = {
                one["id"]: one["ground_truth"] for one in _lines(path.parent / "possible_answer" / path.name)
            }
        return [_case(item, answers[item["id"]]) for item in items]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        wanted = "Give a single-turn BFCL file, with its answers in possible_answer/ beside it."
        raise InvalidInput(f"{path} cannot be read as BFCL ({str(error)[:200]}). {wanted}") from None


def score(calls: Sequence[ToolCall], gold: Sequence[JsonObject]) -> Score:
    """The calls may come in any order."""
    if sorted(call.name for call in calls) != sorted(name for one in gold for name in one):
        return Score()
    fits = [{place for place, one in enumerate(gold) if _is_call(call, one)} for call in calls]
    return Score(True, True, _can_pair(fits))


def _case(item: JsonObject, gold: list[JsonObject]) -> EvalCase:
    [turn] = item["question"]
    request = "\n\n".join(message["content"] for message in turn)
    tools = [
        stub_tool(one["name"], one["description"], _schema(one["parameters"])) for one in item["function"]
    ]
    return EvalCase(item["id"], re.sub(r"_[\d-]+$", "", item["id"]), partial(_attempt, request, tools, gold))


async def _attempt(request: str, tools: list[Tool], gold: list[JsonObject], harness: Harness) -> Score:
    return score((await harness.first_reply(request, tools=tools)).tool_calls, gold)


def _is_call(call: ToolCall, gold: JsonObject) -> bool:
    return not call.problem and call.name in gold and _is_accepted(call.args, gold[call.name])


def _is_accepted(value: Json, wanted: Json) -> bool:
    """In a gold object, each key has a list of accepted values."""
    match value, wanted:
        case dict(), dict():
            return value.keys() <= wanted.keys() and all(_has(value, *pair) for pair in wanted.items())
        case list(), list():
            return len(value) == len(wanted) and all(map(_is_accepted, value, wanted))
        case str(), str():
            return _plain(value) == _plain(wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def _has(values: JsonObject, key: str, accepted: Json) -> bool:
    accepted = accepted if isinstance(accepted, list) else [accepted]
    return any(_is_accepted(values[key], one) for one in accepted) if key in values else _LEFT_OUT in accepted


def _can_pair(fits: list[set[int]]) -> bool:
    """Whether each call can have a gold call of its own."""
    taken: dict[int, int] = {}

    def seat(call: int, tried: set[int]) -> bool:
        for place in fits[call]:
            if place not in tried:
                tried.add(place)
                if place not in taken or seat(taken[place], tried):
                    taken[place] = call
                    return True
        return False

    return all(seat(call, set()) for call in range(len(fits)))


def _plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).casefold()


def _schema(written: JsonObject) -> JsonObject:
    schema = {key: value for key, value in written.items() if key not in ("type", "optional")}
    if (kind := written.get("type", "any")) != "any":
        schema["type"] = _TYPES.get(kind, kind)
    if "properties" in written:
        schema["properties"] = {name: _schema(one) for name, one in written["properties"].items()}
    return schema | ({"items": _schema(written["items"])} if isinstance(written.get("items"), dict) else {})


def _lines(path: Path) -> list[JsonObject]:
    return [json.loads(line) for line in decode_text(path.read_bytes(), path).split("\n") if line.strip()]
