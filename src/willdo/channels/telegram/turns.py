"""Turns that are said in a chat. Each run names its chat, so any node can send the reply at any time."""

import sqlalchemy as sa

from willdo.core.messages import Message, Role
from willdo.core.values import new_id
from willdo.runs.chat import ChatInput, take_in
from willdo.runs.kind import with_outcome
from willdo.runs.service import Runs
from willdo.store import channels, deliveries, runs
from willdo.store.channels import Channel
from willdo.store.database import Tx
from willdo.store.deliveries import NewDelivery
from willdo.store.runs import Run, RunStatus


def start_turn(tx: Tx, service: Runs, channel: Channel, text: str) -> None:
    message = Message(id=new_id(), role=Role.USER, text=text)
    thread_id = channel.thread_id or start_thread(tx, channel)
    take_in(tx, service, ChatInput(channel.owner, thread_id, [message], reply_to=channel.id))


def start_thread(tx: Tx, channel: Channel) -> str:
    thread_id = f"telegram-{new_id()}"
    channels.change(tx, channel.id, thread_id=thread_id)
    return thread_id


def carry_reply(tx: Tx, run: Run) -> bool:
    """Called in the transaction that ends any turn. False unless it came from a chat that is still paired."""
    channel = _chat_of(tx, run)
    if channel and run.status is not RunStatus.CANCELLED:
        reply(tx, channel, with_outcome(tx, run, "\n\n".join(filter(None, [run.error, run.answer]))))
    return channel is not None


def reply(tx: Tx, channel: Channel, text: str) -> None:
    deliveries.add(tx, NewDelivery(owner=channel.owner, channel_id=channel.id, text=text))


def chats_at_work(tx: Tx) -> set[int]:
    run = runs.table.c
    working = sa.select(runs.table).where(
        run.status.in_([RunStatus.QUEUED, RunStatus.RUNNING]), run.background == sa.false()
    )
    return {int(channel.address) for one in tx.all(Run, working) if (channel := _chat_of(tx, one))}


def _chat_of(tx: Tx, run: Run) -> Channel | None:
    return channels.find(tx, run.owner, origin) if (origin := run.spec.get("reply_to")) else None
