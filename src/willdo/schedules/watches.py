"""Looking before thinking: which steps of a plan only look, and whether they saw anything new."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import unified_diff
from graphlib import TopologicalSorter

from willdo.core.redaction import redact
from willdo.core.values import Json, JsonObject, derived_id, shorten
from willdo.plans import Plan
from willdo.plans.plan import graph_of
from willdo.plans.syntax import may_stop
from willdo.store.firings import FiringMemo
from willdo.store.schedules import Skip
from willdo.tools.tool import Audience, Toolbox

_DIFFED_LINES = 2_000
_LONG_LINE = 500
_CHANGE_CHARACTERS = 1_000_000
_WATCHABLE = re.compile(
    r"https?://[^\s<>\"]*[^\s<>\".,;:!?)]|(?<![\w/~.-])\w[\w/.-]*\.(?:md|txt|csv|json|log|ya?ml|toml)\b", re.I
)
_WATCHES = re.compile(r"\b(?:watch|monitor|changes|changed)\b", re.I)
_ON_CHANGE = re.compile(
    r"\b(?:for|if|when|whenever)(?: (?:it|any|anything|has|the \w+))* +change[sd]\b", re.I
)
_ONLY_WATCHING = re.compile(
    r"\b(?:watch|monitor|check|look|at|for|and|tell|notify|alert|ping|let|me|know|if|when|whenever|whether"
    r"|it|the|this|my|page|site|file|has|any|anything|of|on|to|in|about|changes|changed|please)\b|\W",
    re.I,
)


@dataclass(frozen=True)
class Observation:
    """What the looking steps returned."""

    value: Json

    @property
    def fingerprint(self) -> str:
        return derived_id(json.dumps(self.value, sort_keys=True))

    @property
    def text(self) -> str:
        return "\n".join(_lines(self.value))

    def reason_to_skip(self, skips: tuple[Skip, ...], before: FiringMemo) -> str | None:
        if Skip.EMPTY in skips and is_nothing(self.value):
            return "Its tools returned nothing."
        if Skip.UNCHANGED in skips and self.fingerprint == before.fingerprint:
            return "Its tools returned the same as last time."
        return None

    def change_since(self, before: FiringMemo) -> str:
        if not (lines := _difference(_pieces(before.seen), _pieces(self.text))):
            return "It changed, in its order or layout only."
        change = redact("\n".join(lines))
        more = f"\nThis is the start of a change of {len(lines):,} lines." * (
            len(change) > _CHANGE_CHARACTERS
        )
        change = shorten(change, _CHANGE_CHARACTERS)
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", change))])
        return f"It changed:\n{fence}diff\n{change}\n{fence}{more}"


def _pieces(text: str) -> list[str]:
    """Lines, with long ones in clauses, since a change at the end of one would otherwise not show."""
    return [
        piece
        for line in text.splitlines()
        for piece in (
            [line]
            if len(line) <= _LONG_LINE
            else re.findall(rf".{{1,{_LONG_LINE}}}?(?:[.,;>] ?|$)|.{{{_LONG_LINE}}}", line)
        )
    ]


def _difference(old: list[str], new: list[str]) -> list[str]:
    """A diff of what lies between the common start and end. Where that is long, a diff would take minutes."""
    start = max(_alike(old, new) - 1, 0)
    end = max(_alike(old[start:][::-1], new[start:][::-1]) - 1, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) <= _DIFFED_LINES:
        return [line for line in list(unified_diff(old, new, n=1, lineterm=""))[2:] if line[0] != "@"]
    added, removed = Counter(new) - Counter(old), Counter(old) - Counter(new)
    return [*(f"+{line}" for line in added.elements()), *(f"-{line}" for line in removed.elements())]


def _alike(old: list[str], new: list[str]) -> int:
    differing = (place for place, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


async def checking_steps(plan: Plan, tools: Toolbox) -> Plan:
    """The calls that a plan opens with, the read-only calls that follow from them, and the code between."""
    readers = {tool.name for tool in await tools.for_audience(Audience.PLAN).all() if not tool.may_write}
    nodes = await asyncio.to_thread(graph_of, plan, readers)
    order = list(TopologicalSorter({id: node.needs for id, node in nodes.items()}).static_order())
    looking: set[str] = set()
    after_a_call: set[str] = set()
    for id in order:
        step, needs = nodes[id].step, nodes[id].needs
        if any(nodes[one].step.all_tools or one in after_a_call for one in needs):
            after_a_call.add(id)
        only_looks = readers.issuperset(step.all_tools) or id not in after_a_call
        if (
            only_looks
            and looking.issuperset(needs)
            and not (step.needs_model or may_stop(step.tree, step.all_tools))
        ):
            looking.add(id)
    # What is only worked out from the calls, such as a text with today's date, must not count as news.
    needed = {id for id in looking if nodes[id].step.all_tools}
    for id in reversed(order):
        needed.update(nodes[id].needs if id in needed else ())
    return Plan(steps=tuple(step for step in plan.steps if step.id in needed))


def last_results(plan: Plan, results: Mapping[str, Json]) -> Json:
    """Those that no other step used: `clock.now` before a search must not count as news."""
    used = {id for node in graph_of(plan).values() for id in node.uses}
    last = {step.id: results.get(step.id) for step in plan.steps if step.id not in used}
    return next(iter(last.values())) if len(last) == 1 else last


def is_nothing(value: Json) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_nothing, value.values() if isinstance(value, dict) else value))
    return not (value.strip() if isinstance(value, str) else value)


def watch_plan(place: str) -> JsonObject:
    place = place.strip().replace("${", "$${")
    if re.match("https?://", place, re.I):
        return {"steps": [{"id": "page", "tool": "web.fetch", "args": {"url": place}}]}
    return {"steps": [{"id": "file", "tool": "workspace.read", "args": {"path": place}}]}


def watched_in(instruction: str) -> str | None:
    """The one page or file that an instruction plainly asks to have watched."""
    places = set(_WATCHABLE.findall(instruction))
    rest = _WATCHABLE.sub("", instruction)
    plain = _WATCHES.search(rest) and (not asks_for_more(rest) or _ON_CHANGE.search(rest))
    return places.pop() if len(places) == 1 and plain else None


def asks_for_more(instruction: str) -> bool:
    """Whether it wants more than to hear of a change, which takes a model."""
    return bool(_ONLY_WATCHING.sub("", _WATCHABLE.sub("", instruction)))


def _lines(value: Json, label: str = "") -> list[str]:
    if isinstance(value, dict):
        return [line for name, item in value.items() for line in _lines(item, f"{name}: ")]
    if isinstance(value, list):
        return [line for item in value for line in _lines(item, label)]
    text = value if isinstance(value, str) else json.dumps(value)
    return text.splitlines() if "\n" in text else [label + text]
