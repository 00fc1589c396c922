"""Time as a parameter."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Clock: TypeAlias = Callable[[], datetime]

SKEW = timedelta(hours=1)
"""A stored time that is further ahead than this was read from a clock that has since been set back."""


def wall_clock() -> datetime:
    return datetime.now(UTC)
