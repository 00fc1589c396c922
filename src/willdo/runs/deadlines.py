"""Deadlines of calls in flight. A deadline stands still while its tool waits for the person."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from itertools import count

from willdo.core.calls import Answer, NewQuestion, Waiting
from willdo.core.timeouts import Countdown, awake_timeout
from willdo.runs import keys
from willdo.runs.journal import Journal


class Deadlines:
    def __init__(self) -> None:
        self._running: dict[str, Countdown] = {}

    @asynccontextmanager
    async def limit(self, key: str, seconds: float | None) -> AsyncIterator[None]:
        if seconds is None:
            yield
            return
        try:
            async with awake_timeout(seconds) as self._running[key]:
                yield
        finally:
            del self._running[key]

    async def hold(self, key: str, ask: NewQuestion, journal: Journal) -> Answer:
        """Put a question for the call under `key`, and wait in place for its answer."""
        question = next(
            name for number in count() if (name := keys.elicitation(key, number)) not in journal.questions
        )
        try:
            with self._running[key].paused() if key in self._running else nullcontext():
                return await _answer(question, ask, journal)
        except asyncio.CancelledError:
            journal.abandon(question)
            raise


async def _answer(key: str, ask: NewQuestion, journal: Journal) -> Answer:
    arrived = asyncio.Event()
    journal.answers.listeners.add(arrived.set)
    try:
        while True:
            arrived.clear()
            with suppress(Waiting):
                return await journal.ask(key, ask)
            await arrived.wait()
    finally:
        journal.answers.listeners.discard(arrived.set)
