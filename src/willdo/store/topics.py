"""The names under which signals travel on the bus."""

from enum import StrEnum

QUEUED = "queued"
"""A run waits for a node to take it."""
OUTGOING = "outgoing"
"""A notice or question may need delivering."""
IN_DOUBT = "in_doubt"
"""A write met an outage, and may have been committed all the same."""
CLOSING = "closing"
"""This server is stopping, so streams that have no end of their own should end."""


class News(StrEnum):
    """What changed for a person."""

    NOTICES = "notices"
    QUESTIONS = "questions"
    JOBS = "jobs"
    STATE = "state"
    THREADS = "threads"
    SCHEDULES = "schedules"


class Nudge(StrEnum):
    """What the driver of a run must look at."""

    ANSWERED = "answered"
    ENDED = "ended"


def person(owner: str) -> str:
    return f"person:{owner}"


def driver(run_id: str) -> str:
    return f"driver:{run_id}"


def watchers(run_id: str) -> str:
    """Carries the run's events, and `None` when its status or its questions have changed."""
    return f"watchers:{run_id}"
