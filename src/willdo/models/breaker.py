"""Rests a model that keeps failing, so that requests go straight to the other tier."""

from datetime import timedelta

from willdo.core.clock import Clock

FAILURES_BEFORE_REST = 3
REST = timedelta(seconds=30)


class Breaker:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures = 0
        self._failed_at = clock()

    @property
    def resting(self) -> bool:
        is_recent = self._failed_at <= self._clock() < self._failed_at + REST
        return self._failures >= FAILURES_BEFORE_REST and is_recent

    def failed(self) -> None:
        self._failures += 1
        self._failed_at = self._clock()

    def succeeded(self) -> None:
        self._failures = 0
