"""Carries the bus between nodes, over LISTEN and NOTIFY."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any

import sqlalchemy as sa

from willdo.core.values import new_id
from willdo.store import topics
from willdo.store.bus import Bus
from willdo.store.database import Database, Tx

log = logging.getLogger(__name__)

_CHANNEL = "willdo"
# A notification holds under 8,000 bytes. Those of one transaction arrive together and in order.
_PIECE_BYTES = 7_000


class Relay:
    def __init__(self) -> None:
        self._origin = new_id()

    def send(self, tx: Tx, signals: Sequence[tuple[str, str | None]]) -> None:
        """Part of the transaction, so the others hear of a change only if it commits."""
        if not (signals := [(topic, signal) for topic, signal in signals if topic != topics.TURN_QUEUED]):
            return
        text = json.dumps(signals)
        starts = range(0, len(text), _PIECE_BYTES)
        for start in starts:
            # Counting down marks the last piece, and keeps Postgres from merging two equal ones.
            piece = f"{self._origin} {starts[-1] - start} {text[start : start + _PIECE_BYTES]}"
            tx.execute(sa.select(sa.func.pg_notify(_CHANNEL, piece)))

    async def keep_listening(self, db: Database) -> None:
        import psycopg  # Only the `postgres` extra brings it.

        url = db.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(
                    url, autocommit=True, connect_timeout=5, keepalives_idle=15
                )
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    await self._publish(connection.notifies(), db.bus)
            except psycopg.OperationalError as error:
                log.warning("Other nodes cannot be heard just now: %s", str(error).partition("\n")[0])
                await asyncio.sleep(1)

    async def _publish(self, notifications: AsyncIterator[Any], bus: Bus) -> None:
        bus.wake_all()
        pieces: list[str] = []
        async for notification in notifications:
            origin, remaining, piece = notification.payload.split(" ", 2)
            if origin != self._origin:
                pieces.append(piece)
                if remaining == "0":
                    signals, pieces = json.loads("".join(pieces)), []
                    for topic, signal in signals:
                        bus.publish(topic, signal)
