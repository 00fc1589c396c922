"""The keys of what hangs off a call in the journal. They are stored, so they must never change."""

from datetime import datetime

BUDGET = "budget/"


def approval(call: str, stale_since: datetime | None = None) -> str:
    return f"{call}#approval@{stale_since}" if stale_since else f"{call}#approval"


def doubt(call: str, sends: int) -> str:
    return f"{call}#unknown{sends}"


def elicitation(call: str, number: int) -> str:
    return f"{call}#asks{number}"


def memo(place: str) -> str:
    return f"{place}#once"


def unredacted(call: str) -> str:
    return f"{call}#unredacted"


def allowance(setting: str, period: str, number: int) -> str:
    return f"{BUDGET}{setting}/{period}/{number}"


def call_of(question: str) -> str:
    return question.partition("#")[0]
