"""Runs. Whoever changes a run, or anything under it, takes its row first."""

from collections import Counter
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from willdo.core.errors import NotFound
from willdo.core.events import StepOutline
from willdo.core.model import Usage
from willdo.core.values import JsonObject, Record, new_id
from willdo.store import topics
from willdo.store.database import Tx
from willdo.store.paging import Page, Slice, page_of
from willdo.store.schema import JsonText, Text, Timestamp, metadata, owner_column, seq_column

table = sa.Table(
    "runs",
    metadata,
    seq_column(),
    sa.Column("id", Text, nullable=False, unique=True),
    owner_column(),
    sa.Column("kind", Text, nullable=False),
    sa.Column("background", sa.Boolean, nullable=False),
    sa.Column("request", Text, nullable=False),
    sa.Column("spec", JsonText, nullable=False),
    sa.Column("granted", JsonText, nullable=False),
    sa.Column("has_read", JsonText, nullable=False),
    sa.Column("thread_id", Text),
    sa.Column("schedule_id", Text),
    sa.Column("status", Text, nullable=False),
    sa.Column("node", Text),
    sa.Column("leg", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("answers", sa.Integer, nullable=False),
    sa.Column("stale_since", Timestamp),
    sa.Column("plan", JsonText),
    sa.Column("steps", JsonText, nullable=False),
    sa.Column("usage", JsonText, nullable=False),
    sa.Column("worked_seconds", sa.Float, nullable=False),
    sa.Column("answer", Text),
    sa.Column("error", Text),
    sa.Column("reason", Text),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Column("updated_at", Timestamp, nullable=False),
    sa.Column("finished_at", Timestamp),
    sa.Column("rehearsal", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("runs_by_owner", "owner", "seq"),
    sa.Index("runs_by_status", "status", "background", "seq"),
    sa.Index("runs_by_thread", "owner", "thread_id", "seq"),
    sa.Index("runs_by_end", "finished_at", "owner", "background", "seq"),
    sqlite_autoincrement=True,
)


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


_IS = table.c.id == sa.bindparam("run")
_IS_DRIVEN = _IS & (table.c.leg == sa.bindparam("by_leg")) & (table.c.status == RunStatus.RUNNING)
_OWNED = table.select().where(table.c.owner == sa.bindparam("owner"))
_ONE = _OWNED.where(_IS)
_DRIVEN = table.select().where(_IS_DRIVEN).with_for_update(key_share=True)
_CHANGE = table.update().where(_IS)
_CHANGE_DRIVEN = table.update().where(_IS_DRIVEN)
_IN_BACKGROUND = (
    _OWNED.where(table.c.finished_at.is_(None), table.c.background == sa.true())
    .order_by(table.c.seq.desc())
    .limit(sa.bindparam("limit"))
)


class NewRun(Record):
    """Work to be accepted."""

    id: str = Field(default_factory=new_id)
    owner: str
    kind: str
    background: bool
    """Nobody is waiting for it, so it queues, yields the model, and is held to the budgets."""
    request: str
    spec: JsonObject = Field(default_factory=dict)
    """What its kind needs to know."""
    granted: tuple[str, ...] = ()
    """Patterns of tools that it may call without asking."""
    has_read: tuple[str, ...] = ()
    thread_id: str | None = None
    schedule_id: str | None = None
    rehearsal: bool = False
    """Its reads are made, and its writes are only listed."""


class Run(NewRun):
    status: RunStatus
    node: str | None = None
    leg: int = 0
    """Counts the legs that have driven it. Only the latest may write."""
    attempts: int = 0
    """Starts since it last got further."""
    answers: int = 0
    stale_since: datetime | None = None
    plan: JsonObject | None = None
    steps: tuple[StepOutline, ...] = ()
    usage: Usage = Usage()
    worked_seconds: float = 0
    answer: str | None = None
    error: str | None = None
    reason: str | None = None
    created_at: datetime
    updated_at: datetime
    finished_at: datetime | None = None


def add(tx: Tx, order: NewRun, node: str | None = None) -> Run:
    """Accept an order, once: queued for any node, or else with its first leg begun on the given one."""
    begun = {"status": RunStatus.RUNNING, "node": node, "leg": 1, "attempts": 1}
    state = begun if node else {"status": RunStatus.QUEUED}
    run = Run.model_validate({**dict(order), **state, "created_at": tx.now, "updated_at": tx.now})
    if not tx.insert_new(table, **run.model_dump()):
        return get(tx, order.owner, order.id)
    _announce_to_others(tx, run)
    return run


def get(tx: Tx, owner: str, run_id: str, lock: bool = False) -> Run:
    query = _ONE.with_for_update(key_share=True) if lock else _ONE
    if run := tx.first(Run, query, {"owner": owner, "run": run_id}):
        return run
    raise NotFound(f"There is no run {run_id[:40]!r}. See `willdo runs`.")


def move(tx: Tx, run: Run, status: RunStatus, **values: Any) -> Run:
    moved = run.model_copy(update={"status": status, "updated_at": tx.now, **values})
    change(tx, run.id, **moved.model_dump(include={"status", "updated_at", *values}))
    _announce(tx, moved)
    return moved


def change(tx: Tx, run_id: str, **values: Any) -> None:
    tx.execute(_CHANGE, {"run": run_id, **values})


def take(tx: Tx, run: Run, node: str) -> Run:
    return move(tx, run, RunStatus.RUNNING, node=node, leg=run.leg + 1)


def driven(tx: Tx, run_id: str, leg: int) -> Run | None:
    return tx.first(Run, _DRIVEN, {"run": run_id, "by_leg": leg})


def change_as_driver(tx: Tx, run_id: str, leg: int, **values: Any) -> bool:
    """False when the run has been cancelled or taken over, so that this leg may write nothing."""
    changed = tx.execute(_CHANGE_DRIVEN, {"run": run_id, "by_leg": leg, "updated_at": tx.now, **values})
    return changed.rowcount > 0


def active_in_background(tx: Tx, owner: str, limit: int) -> list[Run]:
    """Newest first."""
    return tx.all(Run, _IN_BACKGROUND, {"owner": owner, "limit": limit})


def count_background(tx: Tx, node: str) -> int:
    here = sa.and_(table.c.status == RunStatus.RUNNING, table.c.background == sa.true(), table.c.node == node)
    return tx.execute(sa.select(sa.func.count()).where(here)).scalar() or 0


def take_queued(tx: Tx, node: str, background: bool, limit: int) -> list[Run]:
    """Each is the oldest among those of the people who have the fewest at work."""
    alike = table.c.background == background
    queued = sa.select(table.c.seq).where(alike, table.c.status == RunStatus.QUEUED)
    if not limit or not tx.execute(queued.limit(1)).first():
        return []
    running = sa.select(table.c.owner).where(alike, table.c.status == RunStatus.RUNNING)
    at_work = Counter(tx.execute(running).scalars())
    # `updated_at` is left alone: how long ago the run last did anything decides whether it is stale.
    claim = table.update().values(status=RunStatus.RUNNING, node=node, leg=table.c.leg + 1).returning(table)
    taken: list[Run] = []
    while len(taken) < limit:
        load = [sa.case(at_work, value=table.c.owner, else_=0)] if at_work else []
        seq = tx.execute(
            queued.order_by(*load, table.c.seq).limit(1).with_for_update(skip_locked=True)
        ).scalar()
        if seq is None:
            break
        [run] = tx.all(Run, claim.where(table.c.seq == seq))
        at_work[run.owner] += 1
        taken.append(run)
        _announce(tx, run)
    return taken


def running_on(tx: Tx, node: str) -> list[Run]:
    return tx.all(Run, table.select().where(table.c.status == RunStatus.RUNNING, table.c.node == node))


def queue_again(tx: Tx, run_id: str, leg: int) -> None:
    tx.execute(_CHANGE_DRIVEN, {"run": run_id, "by_leg": leg, "status": RunStatus.QUEUED, "node": None})
    tx.announce(topics.QUEUED)


def release(tx: Tx, node: str, in_good_order: bool = True) -> None:
    """Queue a node's runs again, for whichever node takes them."""
    held = table.update().where(table.c.status == RunStatus.RUNNING, table.c.node == node)
    if tx.execute(
        held.values(status=RunStatus.QUEUED, node=None, attempts=0 if in_good_order else table.c.attempts)
    ).rowcount:
        tx.announce(topics.QUEUED)


def listed(tx: Tx, owner: str, part: Slice, active: bool = False, **equal: Any) -> Page[Run]:
    """Newest first. A column that is given as `None` may hold anything."""
    query = table.select().where(
        table.c.owner == owner, table.c.finished_at.is_(None) if active else sa.true()
    )
    wanted = [table.c[name] == value for name, value in equal.items() if value is not None]
    return page_of(tx, Run, query.where(*wanted), table.c.seq, part)


def finished_among(tx: Tx, owner: str, kind: str, run_ids: list[str]) -> list[str]:
    is_wanted = (table.c.owner == owner) & (table.c.kind == kind) & table.c.finished_at.is_not(None)
    return list(tx.execute(sa.select(table.c.id).where(is_wanted, table.c.id.in_(run_ids))).scalars())


def remove_finished(tx: Tx, before: datetime, limit: int) -> int:
    old = sa.select(table.c.seq).where(table.c.finished_at < before).limit(limit)
    return tx.execute(table.delete().where(table.c.seq.in_(old))).rowcount


def remove(tx: Tx, owner: str, run_id: str) -> None:
    tx.execute(table.delete().where(table.c.owner == owner, table.c.id == run_id))
    tx.announce(topics.person(owner), topics.News.JOBS)


def remove_of_thread(tx: Tx, owner: str, thread_id: str) -> None:
    """Those that have ended, unless they are a schedule's."""
    is_over = table.c.finished_at.is_not(None), table.c.schedule_id.is_(None)
    tx.execute(table.delete().where(table.c.owner == owner, table.c.thread_id == thread_id, *is_over))
    tx.announce(topics.person(owner), topics.News.JOBS)


def _announce(tx: Tx, run: Run) -> None:
    tx.announce(topics.watchers(run.id))
    _announce_to_others(tx, run)


def _announce_to_others(tx: Tx, run: Run) -> None:
    if run.status is RunStatus.QUEUED:
        tx.announce(topics.QUEUED)
    if run.background:
        tx.announce(topics.person(run.owner), topics.News.JOBS)
