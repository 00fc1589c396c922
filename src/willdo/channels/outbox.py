"""The loop that dispatches what is new, and takes on each channel that has deliveries waiting."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from willdo.channels.dispatch import dispatch
from willdo.channels.rounds import HOLD, Rounds
from willdo.store import channels, deliveries, topics
from willdo.store.channels import Channel
from willdo.store.database import Database, StoreDown, Tx

log = logging.getLogger(__name__)

CHANNELS_AT_ONCE = 32
# Timers stand still while a laptop sleeps, so a long pause is checked against the clock now and then.
_LONGEST_NAP_SECONDS = 5
_SHORTEST_NAP_SECONDS = 0.05
_OUTAGE_NAP_SECONDS = 2


class Outbox:
    def __init__(
        self, db: Database, node: str, rounds: Rounds, on_no_channel: Callable[[Sequence[str]], None]
    ) -> None:
        self._db = db
        self._node = node
        self._rounds = rounds
        self._on_no_channel = on_no_channel
        self._held: dict[str, asyncio.Task[None]] = {}
        self._wake = asyncio.Event()

    async def keep_delivering(self) -> None:
        await self._db.write(channels.release, self._node)
        try:
            with self._db.bus.listening(topics.OUTGOING, lambda _: self._wake.set()):
                while True:
                    self._wake.clear()
                    nap = await self._look()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(nap):
                            await self._wake.wait()
        finally:
            await self._let_go()

    async def _look(self) -> float | None:
        """Start what can be started. Returns the seconds until more can be, if anything is waiting."""
        try:
            if has_news := await self._db.read(deliveries.any_outgoing):
                self._on_no_channel(await self._db.write(dispatch))
            nap = await self._take_on_channels()
        except StoreDown as error:
            # Rounds under way must live to record what they have sent, or it would be sent again.
            log.warning("%s", error)
            return _OUTAGE_NAP_SECONDS
        return _SHORTEST_NAP_SECONDS if has_news else nap

    async def _take_on_channels(self) -> float | None:
        free_at = await self._db.read(deliveries.next_free, list(self._held))
        if free_at is None or len(self._held) >= CHANNELS_AT_ONCE:
            return None
        if (seconds := (free_at - self._db.clock()).total_seconds()) > 0:
            return min(seconds, _LONGEST_NAP_SECONDS)
        for channel in await self._db.write(self._take, list(self._held)):
            self._held[channel.id] = asyncio.create_task(self._serve(channel))
        return _SHORTEST_NAP_SECONDS

    def _take(self, tx: Tx, held: list[str]) -> list[Channel]:
        return deliveries.take_channels(tx, self._node, tx.now + HOLD, held, CHANNELS_AT_ONCE - len(held))

    async def _serve(self, channel: Channel) -> None:
        try:
            await self._rounds.make(channel, self._node)
        except Exception:
            log.exception("Delivery to channel %s stopped, and goes on when its hold runs out.", channel.id)
        finally:
            del self._held[channel.id]
            self._wake.set()

    async def _let_go(self) -> None:
        serving = list(self._held.values())
        for task in serving:
            task.cancel()
        await asyncio.gather(*serving, return_exceptions=True)
        self._held.clear()
        with suppress(StoreDown):
            await self._db.write(channels.release, self._node)
