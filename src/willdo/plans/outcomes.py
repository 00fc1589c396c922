"""How a step ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from willdo.core.calls import Call, CallStatus
from willdo.core.events import StepStatus
from willdo.core.redaction import redact
from willdo.core.values import Json, JsonObject, shorten

_FAULTS_TOLD = 20
_VERBS = {CallStatus.DENIED: "was denied", CallStatus.UNKNOWN: "may or may not have had its effect"}


class Fault(Enum):
    FAILED = auto()
    """Another plan might make it good."""
    REFUSED = auto()
    """Someone said no, or the effect may already have happened. It is not tried again."""


@dataclass(frozen=True)
class Stop:
    """The plan's code called `exit`, or handed back to the planner with `look`, `find_tools` or `ask`."""

    function: str
    values: JsonObject = field(default_factory=dict)
    shapes_only: bool = False

    @property
    def wants_planner(self) -> bool:
        return self.function != "exit"


@dataclass(frozen=True)
class StepOutcome:
    status: StepStatus
    calls: tuple[Call, ...] = ()
    result: Json = None
    fault: Fault | None = None
    """None for a step that is done, or that a condition left out."""
    why: str = ""
    shows_values: bool = False
    """Whether `why` may quote what a tool returned."""
    stop: Stop | None = None


def outcome_of_call(call: Call) -> StepOutcome:
    if call.status is CallStatus.DONE:
        return StepOutcome(StepStatus.DONE, (call,), call.result)
    if call.status is CallStatus.SKIPPED:
        return StepOutcome(StepStatus.SKIPPED, (call,), why=call.error or "")
    fault = Fault.FAILED if call.status is CallStatus.FAILED else Fault.REFUSED
    why = f"{call.tool or 'It'} {_VERBS.get(call.status, 'failed')}: {call.error or 'no cause was given.'}"
    return StepOutcome(StepStatus.FAILED, (call,), fault=fault, why=why, shows_values=True)


def outcome_of_items(items: Sequence[StepOutcome]) -> StepOutcome:
    calls = tuple(call for item in items for call in item.calls)
    faulty = [item for item in items if item.fault]
    if not faulty:
        return StepOutcome(
            StepStatus.DONE, calls, [item.result for item in items if item.status is StepStatus.DONE]
        )
    first = next((item for item in faulty if item.fault is Fault.REFUSED), faulty[0])
    why = f"{len(faulty)} of {len(items)} items were not done. {first.why}"
    return StepOutcome(StepStatus.FAILED, calls, fault=first.fault, why=why, shows_values=first.shows_values)


def not_done(outcomes: Mapping[str, StepOutcome]) -> str | None:
    """What went wrong, causes before consequences. Of the steps that were skipped, only calls are named."""
    faulty = [
        (id, one)
        for id, one in outcomes.items()
        if one.fault and (one.calls or one.status is StepStatus.FAILED)
    ]
    faulty.sort(key=lambda pair: pair[1].status is StepStatus.SKIPPED)
    lines = [
        shorten(one.why, 1_000) if one.stop else f"Step {id}: {shorten(one.why, 500)}"
        for id, one in faulty[:_FAULTS_TOLD]
    ]
    if len(faulty) > _FAULTS_TOLD:
        lines.append(f"{len(faulty) - _FAULTS_TOLD} more steps were not done.")
    return redact("\n".join(lines)) or None
