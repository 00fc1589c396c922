"""What a plan has done over its rounds, so that a later round repeats no write and changes no thought."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from willdo.core.calls import Call, CallStatus
from willdo.core.values import Json, JsonObject, as_text
from willdo.tools.results import json_or_text

FIRST_ROUND = "steps"


def signature(*parts: Json) -> str:
    return json.dumps(parts, sort_keys=True)


@dataclass
class History:
    """It is built again whenever the run is replayed, from the journal's calls."""

    from_model: bool = False
    rounds: dict[str, str] = field(default_factory=dict)
    """By id, the round that a step belongs to, where that is not the first."""
    needs_approval: bool = False
    """The planner has been shown values, so what it wrote since may be their doing."""
    read_only: set[str] = field(default_factory=set)
    """The tools that are known only to read. Any other is taken to write."""
    calls: dict[str, Call] = field(default_factory=dict)
    """By the place in the plan that asked for each. Two places share a call that was not repeated."""
    thoughts: dict[str, Json] = field(default_factory=dict)
    """Of earlier rounds, by `signature`. A text that came out differently would make a write look new."""
    answers: dict[str, str] = field(default_factory=dict)
    """What the person said, by question."""
    _new_thoughts: dict[str, Json] = field(default_factory=dict)
    _writes: dict[str, tuple[Call, JsonObject]] = field(default_factory=dict)
    _repeatable: dict[str, list[Call]] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=set)
    _texts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add_call(self, key: str, call: Call, asked: JsonObject, is_write: bool) -> None:
        self.calls[key] = call
        if is_write and call.status is not CallStatus.FAILED:
            self._writes[call.key] = call, asked
        if call.status is CallStatus.DONE and isinstance(call.result, int | float):
            self._texts[as_text(call.result)].add(written_text(call) or as_text(call.result))

    def add_thought(self, about: str, thought: Json) -> None:
        self._new_thoughts[about] = thought

    def begin_round(self) -> None:
        self.thoughts |= self._new_thoughts
        self._repeatable, self._taken = defaultdict(list), set()
        for call, asked in self._writes.values():
            for written in {signature(call.tool, asked), signature(call.tool, call.args)}:
                self._repeatable[written].append(call)

    def made_already(self, key: str, tool: str, args: JsonObject) -> Call | None:
        """The call of this place, or else an earlier round's write with the same arguments."""
        if key in self.calls or not self._repeatable:
            return self.calls.get(key)
        same = (
            call for call in self._repeatable.get(signature(tool, args), ()) if call.key not in self._taken
        )
        if call := next(same, None):
            self._taken.add(call.key)
        return call

    @property
    def writes(self) -> list[Call]:
        return [call for call, _ in self._writes.values() if call.status is CallStatus.DONE]

    def as_written(self, number: float) -> str:
        """A number as the tool that returned it spelled it, unless tools spelled it in two ways."""
        spellings = self._texts.get(as_text(number), set())
        return next(iter(spellings)) if len(spellings) == 1 else as_text(number)


def written_text(call: Call) -> str | None:
    """The text that the call's result was parsed from."""
    return (
        call.text
        if call.text and not isinstance(call.result, str) and json_or_text(call.text) == call.result
        else None
    )
