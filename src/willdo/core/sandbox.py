"""The sandbox that skills and plans run in: a Monty process, which reaches nothing but its host."""

import atexit
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Literal
from zoneinfo import ZoneInfo

from willdo.core.clock import is_offset

if TYPE_CHECKING:
    from pydantic_monty import AsyncMontySession, MontyError, TimeZone

_CLOCK: Literal["cpu", "wall"] = "cpu" if sys.platform == "linux" else "wall"
"""A local model may keep every core busy, and waiting for one is not computing. Only Linux can tell."""


@dataclass(frozen=True)
class World:
    """The clock stands still and chance has a seed, so that code which is run again does the same."""

    now: datetime
    zone: ZoneInfo
    seed: str


@dataclass(frozen=True)
class Limits:
    seconds: float
    """Of computing, for each piece of code that is fed in."""
    megabytes: int
    host_calls: int

    def exceeded_by(self, error: "MontyError") -> str | None:
        """What to tell the person, if the sandbox itself ended the code."""
        from pydantic_monty import MontyRuntimeError, MontySyntaxError

        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            return f"The sandbox ended the code, which may have run out of time or memory: {error}"
        if isinstance(error.exception(), TimeoutError) and "time limit" in str(error):
            return f"The code computed for more than {self.seconds:g} seconds, and was stopped."
        if isinstance(error.exception(), MemoryError):
            return f"The code needed more than {self.megabytes} MB of memory, and was stopped."
        return None


@asynccontextmanager
async def open_sandbox(
    name: str, world: World, limits: Limits, stubs: str | None = None
) -> AsyncIterator["AsyncMontySession"]:
    """A process of its own each time, so nothing is shared and none lingers. `stubs` turns on type checks."""
    from pydantic_monty import AsyncMonty

    _pause_at_exit()
    async with (
        AsyncMonty(max_processes=1, request_timeout=limits.seconds + 60, execution_clock=_CLOCK) as pool,
        pool.checkout(
            script_name=name,
            limits={
                "max_feed_duration_secs": limits.seconds,
                "max_memory": limits.megabytes * 1_000_000,
                "max_suspensions": limits.host_calls,
            },
            os_policy={
                "datetime": world.now,
                "timezone": _timezone(world),
                "random_start": {"seed": world.seed},
                "sleep": "zero",
            },
            type_check=stubs is not None,
            type_check_stubs=stubs,
            type_check_format="concise",
        ) as session,
    ):
        yield session


@cache
def _pause_at_exit() -> None:
    """Monty's threads can abort an interpreter that exits straight after a pool has closed."""
    atexit.register(time.sleep, 0.05)


def _timezone(world: World) -> "str | TimeZone":
    if not is_offset(world.zone):
        return world.zone.key
    return {"offset_seconds": int((world.zone.utcoffset(world.now) or timedelta()).total_seconds())}
