"""The tools through which the model keeps the person's notes."""

from willdo.agent.shared_state import check_notes, valid_notes
from willdo.core import limits
from willdo.core.values import Json
from willdo.store import people
from willdo.store.database import Database, Tx
from willdo.store.revisions import Undoable, quoted, record
from willdo.tools.tool import Audience, Bookkeeping, Effect, RunContext, Tool, Visibility, tool


def note_tools(db: Database) -> list[Tool]:
    """There are two, because a small model that is asked for the whole list sends the new note alone."""
    note_tool = tool(
        effect=Effect.IDEMPOTENT,
        bookkeeping=Bookkeeping.LASTING,
        audiences=frozenset({Audience.CHAT, Audience.JOB}),
        visibility=Visibility.ALWAYS,
    )

    @note_tool
    async def add_note(context: RunContext, note: str) -> str:
        """Remember one thing about the person."""
        await db.write(_save, context, [note], keep_others=True)
        return "Noted."

    @note_tool
    async def set_notes(context: RunContext, notes: list[str]) -> str:
        """Replace your short notes on the person. Send the whole list, old notes and new."""
        removal = await db.write(_save, context, notes, keep_others=False)
        return f"Your notes are saved. {removal or ''}".strip()

    return [add_note, set_notes]


class UndoableNotes(Undoable):
    """A person's notes are one thing, which needs no name."""

    kind = "notes"

    def read(self, tx: Tx, owner: str, name: str) -> Json:
        return people.get(tx, owner).notes

    def label(self, name: str, state: Json) -> str:
        return "your notes"

    def removal(self, name: str, before: Json, after: Json) -> str | None:
        gone = [quoted(note, limits.NOTE_CHARACTERS) for note in before if note not in after]
        count = "a note" if len(gone) == 1 else f"{len(gone)} notes"
        return f"Removed {count}: {', '.join(gone)}." if gone else None

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        people.change(tx, owner, notes=state)


def _save(tx: Tx, context: RunContext, notes: list[str], keep_others: bool) -> str | None:
    """Says which notes it removed."""
    before = people.get(tx, context.owner, lock=True).notes
    notes = valid_notes([*before, *notes] if keep_others else notes)
    check_notes(notes)
    people.change(tx, context.owner, notes=notes)
    record(tx, context, UndoableNotes(), "", before, notes)
    return UndoableNotes().removal("", before, notes)
