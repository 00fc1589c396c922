"""What runs changed in willdo's own things, with a copy of each thing as it was before its run.

Files, notes, memories, schedules and skills all come through `record`. `runs/undo.py` puts the copies back.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Protocol

import sqlalchemy as sa

from willdo.core import limits
from willdo.core.errors import Conflict, TooLarge
from willdo.core.redaction import redact
from willdo.core.values import Json, Record, derived_id, shorten
from willdo.store import runs
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, metadata, owner_column, run_column, seq_column

_LEAST_SIZE = 10_000
"""A small copy counts as this many bytes, so that the limit bounds the number of copies too."""

table = sa.Table(
    "revisions",
    metadata,
    seq_column(),
    owner_column(),
    run_column(),
    sa.Column("call_key", Text, nullable=False),
    sa.Column("kind", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("label", Text, nullable=False),
    sa.Column("removal", Text),
    sa.Column("before", Text),
    sa.Column("after", Text),
    sa.Column("status", Text, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("copy", JsonText),
    sa.Index("revisions_by_run", "run_id", "kind", "name"),
    sa.Index("revisions_by_size", "owner", "size"),
    sqlite_autoincrement=True,
)


class RevisionStatus(StrEnum):
    KEPT = "kept"
    RESTORED = "restored"
    DROPPED = "dropped"
    """Its copy was erased, or made room for newer ones."""


class Revision(Record):
    """One call's change to one thing."""

    seq: int
    call_key: str
    kind: str
    name: str
    label: str
    """What a person calls the thing."""
    removal: str | None
    """A sentence on what the change took away."""
    before: str | None
    after: str | None
    """Fingerprints, which are null where there was no such thing."""
    status: RevisionStatus

    @property
    def can_be_undone(self) -> bool:
        return self.status is RevisionStatus.KEPT and self.before != self.after


class Author(Protocol):
    """The call that makes a change. A `RunContext` is an author."""

    @property
    def owner(self) -> str: ...
    @property
    def run_id(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def execution(self) -> int | None: ...


class Undoable(ABC):
    """A kind of thing whose changes can be undone. A thing's state is JSON, or None when it is not there."""

    kind: str
    """The kind is stored, so it must never change."""
    is_in_database = True

    @abstractmethod
    def read(self, tx: Tx, owner: str, name: str) -> Json: ...

    @abstractmethod
    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        """Raises `Conflict` where that would lose something."""

    @abstractmethod
    def label(self, name: str, state: Json) -> str: ...

    def removal(self, name: str, before: Json, after: Json) -> str | None:
        return f"Removed {self.label(name, before)}." if after is None else None

    def compared(self, state: Json) -> Json:
        """The part of a state that says whether the thing has changed."""
        return state

    def fingerprint(self, state: Json) -> str | None:
        return None if state is None else derived_id(json.dumps(self.compared(state), sort_keys=True))


def quoted(words: str, limit: int = 100) -> str:
    """A person's words inside a sentence that is shown as Markdown."""
    return f"`{shorten(' '.join(redact(words).replace('`', chr(39)).split()), limit)}`"


@contextmanager
def tracking(tx: Tx, author: Author | None, thing: Undoable, name: str) -> Iterator[None]:
    """Records what the block does to a thing. What a person changes by hand has no author, and no record."""
    before = thing.read(tx, author.owner, name) if author else None
    yield
    if author:
        record(tx, author, thing, name, before, thing.read(tx, author.owner, name))


def record(tx: Tx, author: Author, thing: Undoable, name: str, before: Json, after: Json) -> None:
    """Only a run's first change to a thing needs a copy, since a run is undone as a whole.

    Every change that a tool makes to willdo's own things is recorded here, so this is also where a run that
    was cancelled or taken over is kept from making one.
    """
    run = runs.get(tx, author.owner, author.run_id)
    if author.execution and (run.status, run.execution) != (runs.RunStatus.RUNNING, author.execution):
        raise Conflict("The run was cancelled or taken over, so this change was not made.")
    place = {"owner": author.owner, "run_id": author.run_id, "kind": thing.kind, "name": name}
    marks = {"before": thing.fingerprint(before), "after": thing.fingerprint(after)}
    is_change = marks["before"] != marks["after"]
    earlier = sa.select(table.c.seq).filter_by(**place).where(table.c.before.is_distinct_from(table.c.after))
    copy = before if is_change and not tx.execute(earlier.limit(1)).first() else None
    size = 0 if copy is None else max(len(json.dumps(copy)), _LEAST_SIZE)
    if size:
        _make_room(tx, author, size)
    words = {
        "label": thing.label(name, after if before is None else before),
        "removal": thing.removal(name, before, after) if is_change and before is not None else None,
    }
    kept = {"call_key": author.key, "status": RevisionStatus.KEPT, "size": size, "copy": copy}
    tx.execute(table.insert(), place | marks | words | kept)


def of_runs(tx: Tx, run_ids: Collection[str]) -> dict[str, list[Revision]]:
    """Each run's revisions in order, without their copies."""
    found: dict[str, list[Revision]] = {run_id: [] for run_id in run_ids}
    if run_ids:
        query = sa.select(table.c.run_id, *(table.c[name] for name in Revision.model_fields))
        for row in tx.execute(query.where(table.c.run_id.in_(run_ids)).order_by(table.c.seq)):
            found[row.run_id].append(Revision.model_validate(row._asdict()))
    return found


def copy_of(tx: Tx, revision: Revision) -> Json:
    return tx.execute(sa.select(table.c.copy).where(table.c.seq == revision.seq)).scalar()


def copies_of_kind(tx: Tx, kind: str) -> dict[int, Json]:
    """The copies of every person, by revision."""
    query = sa.select(table.c.seq, table.c.copy).where(table.c.kind == kind, table.c.size > 0)
    return {row.seq: row.copy for row in tx.execute(query)}


def change_copy(tx: Tx, seq: int, copy: Json) -> None:
    tx.execute(table.update().where(table.c.seq == seq, table.c.size > 0), {"copy": copy})


def mark_restored(tx: Tx, run_id: str) -> None:
    kept = table.update().where(table.c.run_id == run_id, table.c.status == RevisionStatus.KEPT)
    tx.execute(kept.values(status=RevisionStatus.RESTORED, copy=None, size=0))


def erase(tx: Tx, owner: str, thing: Undoable, name: str, state: Json = None) -> None:
    """Erase every copy of a thing, and any copy of the same state under another name."""
    is_twin = table.c.before == thing.fingerprint(state) if state is not None else sa.false()
    _drop(tx, table.c.owner == owner, table.c.kind == thing.kind, (table.c.name == name) | is_twin)


def erase_of_thread(tx: Tx, owner: str, thread_id: str) -> None:
    run = runs.table.c
    theirs = sa.select(run.id).where(run.owner == owner, run.thread_id == thread_id)
    tx.execute(table.delete().where(table.c.run_id.in_(theirs)))


def _make_room(tx: Tx, author: Author, size: int) -> None:
    """The oldest runs lose their copies first. A run that alone would pass the limit is stopped instead."""
    held = table.c.owner == author.owner, table.c.size > 0
    used = tx.execute(sa.select(sa.func.sum(table.c.size)).where(*held)).scalar() or 0
    if (excess := used + size - limits.UNDO_BYTES) <= 0:
        return
    others = sa.select(table.c.run_id, sa.func.sum(table.c.size).label("freed")).where(
        *held, table.c.run_id != author.run_id
    )
    for row in tx.execute(others.group_by(table.c.run_id).order_by(sa.func.max(table.c.seq))).all():
        _drop(tx, table.c.run_id == row.run_id)
        if (excess := excess - row.freed) <= 0:
            return
    raise TooLarge(
        f"This run has replaced more than the {limits.UNDO_BYTES:,} bytes that willdo keeps for undoing. "
        "Split the work into several runs."
    )


def _drop(tx: Tx, *where: sa.ColumnElement[bool]) -> None:
    status = sa.case((table.c.status == RevisionStatus.KEPT, RevisionStatus.DROPPED), else_=table.c.status)
    tx.execute(table.update().where(*where).values(status=status, copy=None, size=0, before=None, after=None))
