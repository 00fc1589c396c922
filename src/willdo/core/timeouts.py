"""Timeouts that do not count the time in which the machine was asleep."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

_TICKS = 20
_LATE_SECONDS = 0.5


class Countdown:
    """Counts ticks of the event loop instead of reading a clock.

    After the machine has slept, a deadline on the clock has passed, and would fire before an answer that
    arrived meanwhile is read. Here a sleep of any length costs at most one tick.
    """

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout = timeout
        self._pauses = 0
        self._start(seconds)

    def reset(self, seconds: float | None = None) -> None:
        """Start over. With the same length as before, this is cheap enough to do for each chunk."""
        self._ticks_left = _TICKS + 1
        if seconds is not None:
            self.stop()
            self._start(seconds)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1

    def stop(self) -> None:
        self._timer.cancel()

    def _start(self, seconds: float) -> None:
        self._interval, self._ticks_left = seconds / _TICKS, _TICKS
        self._schedule()

    def _schedule(self) -> None:
        self._due = time.monotonic() + self._interval
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)

    def _tick(self) -> None:
        # A late tick does not count, or a sleep during the last tick would still cost the answer.
        if not self._pauses and time.monotonic() < self._due + _LATE_SECONDS:
            self._ticks_left -= 1
        if self._ticks_left:
            self._schedule()
        else:
            self._timeout.reschedule(0)


@asynccontextmanager
async def awake_timeout(seconds: float) -> AsyncIterator[Countdown]:
    """Like `asyncio.timeout`, but only the seconds in which the process is running count."""
    async with asyncio.timeout(None) as timeout:
        countdown = Countdown(timeout, seconds)
        try:
            yield countdown
        finally:
            countdown.stop()
