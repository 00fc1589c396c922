"""Puts back what a run changed in willdo's own things: all of it, or nothing if one has changed since."""

from collections.abc import Mapping, Sequence

from willdo.core.errors import Conflict
from willdo.core.values import Record
from willdo.runs.outcome import Write, as_writes, in_brief, outcome_of
from willdo.store import people, revisions, runs, topics
from willdo.store.database import Tx
from willdo.store.revisions import Revision, RevisionStatus, Undoable


class Undo(Record):
    restored: list[str]
    """The things that are as they were before the run."""
    irreversible: list[Write]
    """The run's other writes, such as calls to other servers, which stay as they are."""
    message: str
    """What was restored and what was not, in words. Names and calls stand in backticks."""


def undo(tx: Tx, kinds: Mapping[str, Undoable], owner: str, run_id: str) -> Undo:
    run = runs.get(tx, owner, run_id, lock=True)
    if not run.finished_at:
        raise Conflict(
            f"Run {run.id} has not ended. Wait for it, or stop it with `willdo runs cancel {run.id}`."
        )
    people.get(tx, owner, lock=True)
    outcome = outcome_of(tx, run.id)
    if any(one.status is RevisionStatus.RESTORED for one in outcome.revisions):
        raise Conflict(f"Run {run.id} has been undone already.")
    if histories := outcome.undoable:
        _restore(tx, kinds, owner, histories)
        revisions.mark_restored(tx, run.id)
        tx.publish(topics.person(owner), topics.ChangeKind.JOBS)
        outcome = outcome_of(tx, run.id)
    told = [line.text for line in outcome.undo_lines()]
    return Undo(
        restored=outcome.restored,
        irreversible=as_writes(outcome.irreversible),
        message="\n\n".join(told if outcome.restored else ["There is nothing to put back.", *told]),
    )


def _restore(tx: Tx, kinds: Mapping[str, Undoable], owner: str, histories: list[list[Revision]]) -> None:
    due: list[Revision] = []
    changed: list[Revision] = []
    for history in reversed(histories):
        thing = kinds[history[0].kind]
        present = thing.fingerprint(thing.read(tx, owner, history[0].name))
        if present != history[0].before:
            (due if _is_the_runs_doing(present, history) else changed).append(history[0])
    if changed:
        raise Conflict(
            f"Nothing was undone, since {in_brief([one.label for one in changed])} changed after the run. "
            "If a later run did that, undo it first."
        )
    # Files come last, since a refusal can roll back only the database. After a failure among the files,
    # another undo passes over those that are back already.
    for first in sorted(due, key=lambda one: not kinds[one.kind].is_in_database):
        kinds[first.kind].restore(tx, owner, first.name, revisions.copy_of(tx, first))


def _is_the_runs_doing(present: str | None, history: Sequence[Revision]) -> bool:
    """Whether the run's changes alone lead to the present state, with nobody else's between or after them.

    A file's revision is stored before the file is written, so a revision may never have taken effect.
    """
    for revision in reversed(history):
        if present not in (revision.after, revision.before):
            return False
        present = revision.before
    return True
