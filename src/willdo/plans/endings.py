"""How a step ended."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from willdo.core.calls import Call, CallStatus
from willdo.core.events import StepStatus
from willdo.core.values import Json, shorten

_FAULTS_TOLD = 20


class Fault(Enum):
    FAILED = auto()
    """Another plan might make it good."""
    REFUSED = auto()
    """The person or the policy said no, or the effect may already have happened. It is not tried again."""


@dataclass(frozen=True)
class Ending:
    status: StepStatus
    calls: tuple[Call, ...]
    result: Json = None
    fault: Fault | None = None
    """None for a step that is done, or that a condition left out."""
    why: str = ""


def ending_of(call: Call) -> Ending:
    if call.status is CallStatus.DONE:
        return Ending(StepStatus.DONE, (call,), call.result)
    if call.status is CallStatus.SKIPPED:
        return Ending(StepStatus.SKIPPED, (call,), why=call.error or "")
    fault = Fault.FAILED if call.status is CallStatus.FAILED else Fault.REFUSED
    why = f"{call.tool or 'It'} {_VERBS.get(call.status, 'failed')}: {call.error or 'no cause was given.'}"
    return Ending(StepStatus.FAILED, (call,), fault=fault, why=why)


def ending_of_items(items: list[Ending]) -> Ending:
    calls = tuple(call for item in items for call in item.calls)
    result = [item.result for item in items if item.status is StepStatus.DONE]
    faulty = [item for item in items if item.fault]
    if not faulty:
        return Ending(StepStatus.DONE, calls, result)
    first = next((item for item in faulty if item.fault is Fault.REFUSED), faulty[0])
    why = f"{len(faulty)} of {len(items)} items were not done. {first.why}"
    return Ending(StepStatus.FAILED, calls, fault=first.fault, why=why)


def not_done(endings: Mapping[str, Ending]) -> str | None:
    """What went wrong, causes before consequences."""
    faulty = [(id, ending) for id, ending in endings.items() if ending.fault]
    faulty.sort(key=lambda pair: pair[1].status is StepStatus.SKIPPED)
    lines = [f"Step {id}: {shorten(ending.why, 500)}" for id, ending in faulty[:_FAULTS_TOLD]]
    if len(faulty) > _FAULTS_TOLD:
        lines.append(f"{len(faulty) - _FAULTS_TOLD} more steps were not done.")
    return "\n".join(lines) or None


_VERBS = {CallStatus.DENIED: "was denied", CallStatus.UNKNOWN: "may or may not have had its effect"}
