"""A priority semaphore for an endpoint that serves only so many requests at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

# This many urgent requests may overtake waiting background work before it gets a slot.
MAX_OVERTAKES = 8
# A chat turn is often several requests. A job that took the slot between them would delay the turn.
GRACE_SECONDS = 0.5


class Slots:
    def __init__(self, grace: float = GRACE_SECONDS) -> None:
        self.count = 1
        self.busy = 0
        self._urgent: dict[asyncio.Future[Slots], None] = {}
        self._background: dict[asyncio.Future[Slots], None] = {}
        self._overtakes = 0
        self._grace = grace
        self._grace_timer: asyncio.TimerHandle | None = None

    @property
    def full(self) -> bool:
        return self.busy >= self.count

    def resize(self, count: int) -> None:
        self.count = count
        self._grant()

    def _queue(self, urgent: bool) -> dict[asyncio.Future["Slots"], None]:
        return self._urgent if urgent else self._background

    def _grant(self) -> None:
        while not self.full and (queue := self._next_queue()):
            waiter = next(iter(queue))
            del queue[waiter]
            if not waiter.done():
                self.busy += 1
                self._overtakes = self._overtakes + 1 if queue is self._urgent and self._background else 0
                waiter.set_result(self)

    def _next_queue(self) -> dict[asyncio.Future["Slots"], None]:
        if self._background and self._overtakes >= MAX_OVERTAKES:
            return self._background
        last_slot_is_kept = self._grace_timer and self.busy == self.count - 1
        return self._urgent if self._urgent or last_slot_is_kept else self._background

    def _release(self, urgent: bool) -> None:
        if urgent and self._background:
            if self._grace_timer:
                self._grace_timer.cancel()
            self._grace_timer = asyncio.get_running_loop().call_later(self._grace, self._end_grace)
        self.busy -= 1
        self._grant()

    def _end_grace(self) -> None:
        self._grace_timer = None
        self._grant()


@asynccontextmanager
async def first_free(choices: Sequence[Slots], *, urgent: bool) -> AsyncIterator[Slots]:
    """Hold a slot of the endpoint that has one first, preferring the earlier choices."""
    waiter: asyncio.Future[Slots] = asyncio.get_running_loop().create_future()
    try:
        for slots in choices:
            slots._queue(urgent)[waiter] = None
            slots._grant()
        try:
            await waiter
        finally:
            for slots in choices:
                slots._queue(urgent).pop(waiter, None)
        yield waiter.result()
    finally:
        # A slot may have been granted in the very moment of a cancellation.
        if waiter.done() and not waiter.cancelled():
            waiter.result()._release(urgent)
