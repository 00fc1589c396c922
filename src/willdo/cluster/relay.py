"""Carries the bus between nodes, over LISTEN and NOTIFY."""

import asyncio
import json
import logging
from collections.abc import Sequence

import psycopg
import sqlalchemy as sa

from willdo.core.values import new_id
from willdo.store.database import Database, Tx

log = logging.getLogger(__name__)

_CHANNEL = "willdo"
# A notification holds under 8,000 bytes. Those of one transaction arrive together and in order.
_PIECE_BYTES = 7_000


class Relay:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._origin = new_id()

    def send(self, tx: Tx, signals: Sequence[tuple[str, str | None]]) -> None:
        """Part of the transaction, so the others hear of a change only if it commits."""
        text = json.dumps(signals)
        starts = range(0, len(text), _PIECE_BYTES)
        for start in starts:
            # Counting down marks the last piece, and keeps Postgres from merging two equal ones.
            piece = f"{self._origin} {starts[-1] - start} {text[start : start + _PIECE_BYTES]}"
            tx.execute(sa.select(sa.func.pg_notify(_CHANNEL, piece)))

    async def keep_listening(self) -> None:
        url = self._db.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(
                    url, autocommit=True, connect_timeout=5, keepalives_idle=15
                )
                async with await connecting as connection:
                    await self._listen(connection)
            except psycopg.OperationalError as error:
                log.warning("Other nodes cannot be heard just now: %s", str(error).partition("\n")[0])
                await asyncio.sleep(1)

    async def _listen(self, connection: psycopg.AsyncConnection) -> None:
        await connection.execute(f"LISTEN {_CHANNEL}")
        self._db.bus.wake_all()
        pieces: list[str] = []
        async for notification in connection.notifies():
            origin, remaining, piece = notification.payload.split(" ", 2)
            if origin != self._origin:
                pieces.append(piece)
                if remaining == "0":
                    signals, pieces = json.loads("".join(pieces)), []
                    for topic, signal in signals:
                        self._db.bus.publish(topic, signal)
