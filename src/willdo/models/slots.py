"""Who is served next by an endpoint that takes only so many requests at a time."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

# Urgent requests that may pass waiting background work before it gets a turn.
MOST_PASSES = 8
# A chat turn is often several requests. A job that took the slot between them would make it wait again.
GRACE_SECONDS = 0.5


class Slots:
    def __init__(self, grace: float = GRACE_SECONDS) -> None:
        self.count = 1
        self.busy = 0
        self._urgent: dict[asyncio.Future[Slots], None] = {}
        self._background: dict[asyncio.Future[Slots], None] = {}
        self._passes = 0
        self._grace = grace
        self._grace_timer: asyncio.TimerHandle | None = None

    @property
    def full(self) -> bool:
        return self.busy >= self.count

    def resize(self, count: int) -> None:
        self.count = count
        self._serve()

    def _queue(self, urgent: bool) -> dict[asyncio.Future["Slots"], None]:
        return self._urgent if urgent else self._background

    def _serve(self) -> None:
        while not self.full and (queue := self._next_queue()):
            waiter = next(iter(queue))
            del queue[waiter]
            if not waiter.done():
                self.busy += 1
                self._passes = self._passes + 1 if queue is self._urgent and self._background else 0
                waiter.set_result(self)

    def _next_queue(self) -> dict[asyncio.Future["Slots"], None]:
        if self._background and self._passes >= MOST_PASSES:
            return self._background
        last_slot_is_kept = self._grace_timer and self.busy == self.count - 1
        return self._urgent if self._urgent or last_slot_is_kept else self._background

    def _release(self, urgent: bool) -> None:
        if urgent and self._background:
            if self._grace_timer:
                self._grace_timer.cancel()
            self._grace_timer = asyncio.get_running_loop().call_later(self._grace, self._end_grace)
        self.busy -= 1
        self._serve()

    def _end_grace(self) -> None:
        self._grace_timer = None
        self._serve()


@asynccontextmanager
async def first_free(choices: Sequence[Slots], *, urgent: bool) -> AsyncIterator[Slots]:
    """Hold a slot of whichever has one first, preferring the earlier."""
    waiter: asyncio.Future[Slots] = asyncio.get_running_loop().create_future()
    try:
        for slots in choices:
            slots._queue(urgent)[waiter] = None
            slots._serve()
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
