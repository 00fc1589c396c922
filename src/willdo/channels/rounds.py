"""A round: sending one channel all that waits for it, in order, until nothing is left or it stops taking."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from willdo.channels.letters import Letter, Sender, Sent, TryLater
from willdo.core.errors import OutcomeUnknown, Unavailable
from willdo.core.faults import explain
from willdo.core.values import shorten
from willdo.store import channels, deliveries, questions
from willdo.store.channels import Channel, ChannelKind
from willdo.store.database import Database, Tx
from willdo.store.deliveries import Delivery, DeliveryStatus

HOLD = timedelta(seconds=25)
"""How long a channel stays with a node that has gone silent. Longer than one send may take."""
SEND_SECONDS = 20
LONGEST_PAUSE_SECONDS = 900
FAILURES_BEFORE_GIVING_UP = 100
"""About a day of pauses."""


@dataclass(frozen=True)
class Failure:
    cause: str
    is_final: bool = False
    seconds: float | None = None


@dataclass(frozen=True)
class Rounds:
    db: Database
    senders: Mapping[ChannelKind, Sender]
    page: str

    async def make(self, channel: Channel, node: str) -> None:
        waiting = await self.db.write(self._begin, channel, node)
        while waiting:
            delivery, letter = waiting
            outcome = await self._attempt(channel, letter)
            waiting = await self.db.write_retrying(self._record_and_go_on, channel, node, delivery, outcome)

    async def _attempt(self, channel: Channel, letter: Letter) -> Sent | Failure:
        try:
            async with asyncio.timeout(SEND_SECONDS):
                return await self.senders[channel.kind].send(channel, letter)
        except TimeoutError:
            return Failure(f"{channel.label} gave no answer within {SEND_SECONDS} seconds.")
        except Exception as error:
            return Failure(
                cause=shorten(explain(error), 500),
                is_final=not isinstance(error, Unavailable | OutcomeUnknown),
                seconds=error.seconds if isinstance(error, TryLater) else None,
            )

    def _begin(self, tx: Tx, channel: Channel, node: str) -> tuple[Delivery, Letter] | None:
        return self._next(tx, channel) if _renew(tx, channel, node) else None

    def _record_and_go_on(
        self, tx: Tx, channel: Channel, node: str, delivery: Delivery, outcome: Sent | Failure
    ) -> tuple[Delivery, Letter] | None:
        health = {"problem": None, "failures": 0} if isinstance(outcome, Sent) else {"problem": outcome.cause}
        if not _renew(tx, channel, node, **health):
            return None
        if isinstance(outcome, Sent):
            _record_sent(tx, delivery, outcome)
            return self._next(tx, channel)
        deliveries.change(tx, delivery.id, attempts=delivery.attempts + 1, error=outcome.cause)
        if outcome.is_final:
            deliveries.change(tx, delivery.id, status=DeliveryStatus.FAILED, settled_at=tx.now)
            return self._next(tx, channel)
        _pause(tx, channels.get(tx, channel.owner, channel.id), outcome)
        return None

    def _next(self, tx: Tx, channel: Channel) -> tuple[Delivery, Letter] | None:
        """The oldest that is still worth sending. With none, the hold is given up."""
        while delivery := deliveries.oldest_pending(tx, channel.id):
            if letter := self._letter(tx, delivery):
                return delivery, letter
            deliveries.change(tx, delivery.id, status=DeliveryStatus.SKIPPED, settled_at=tx.now)
        channels.change(tx, channel.id, node=None, free_at=tx.now)
        return None

    def _letter(self, tx: Tx, delivery: Delivery) -> Letter | None:
        letter = Letter(delivery.id, delivery.text or "", self.page, parts_sent=len(delivery.receipts))
        if delivery.notice_id:
            return replace(letter, text=deliveries.notice_text(tx, delivery.notice_id))
        if delivery.question_id:
            question = questions.get(tx, delivery.owner, delivery.question_id)
            return None if question.closed_at else replace(letter, text=question.text, question=question)
        return letter


def _renew(tx: Tx, channel: Channel, node: str, **values: object) -> bool:
    return channels.change_as_holder(tx, channel.id, node, free_at=tx.now + HOLD, **values)


def _record_sent(tx: Tx, delivery: Delivery, sent: Sent) -> None:
    receipts = [*delivery.receipts, *([] if sent.receipt is None else [sent.receipt])]
    if sent.more:
        deliveries.change(tx, delivery.id, receipts=receipts)
    elif delivery.text is not None:
        # A reply lives in its thread. A copy here would outlive the thread's deletion.
        deliveries.remove(tx, delivery.id)
    else:
        done = {"status": DeliveryStatus.SENT, "error": None, "settled_at": tx.now}
        deliveries.change(tx, delivery.id, receipts=receipts, attempts=delivery.attempts + 1, **done)


def _pause(tx: Tx, channel: Channel, failure: Failure) -> None:
    """The whole channel waits, so that order is kept and a thousand notices make one attempt."""
    failures = channel.failures + 1
    seconds = min(max(failure.seconds or 2**failures, 1), LONGEST_PAUSE_SECONDS)
    if failures >= FAILURES_BEFORE_GIVING_UP:
        deliveries.fail_pending(tx, channel.id, f"Given up after {failures} attempts. {failure.cause}")
        failures = seconds = 0
    channels.change(tx, channel.id, node=None, failures=failures, free_at=tx.now + timedelta(seconds=seconds))
