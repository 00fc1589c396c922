"""The tools through which the model keeps the person's notes."""

from functools import partial

from willdo.agent.shared_state import valid_notes
from willdo.core import limits
from willdo.core.errors import TooLarge
from willdo.core.values import JsonObject
from willdo.store import people
from willdo.store.database import Database, Tx
from willdo.tools.tool import Audience, Bookkeeping, Context, Effect, Prominence, Tool

_TEXT = {"type": "string"}


def note_tools(db: Database) -> list[Tool]:
    """There are two, because a small model that is asked for the whole list sends the new note alone."""

    async def add_note(args: JsonObject, context: Context) -> str:
        await db.write(_save, context.owner, [args["note"]], keep_others=True)
        return "Noted."

    async def set_notes(args: JsonObject, context: Context) -> str:
        await db.write(_save, context.owner, args["notes"], keep_others=False)
        return "Your notes are saved."

    tool = partial(
        Tool,
        effect=Effect.IDEMPOTENT,
        bookkeeping=Bookkeeping.LASTING,
        audiences=frozenset({Audience.CHAT, Audience.JOB}),
        prominence=Prominence.ALWAYS,
    )
    one = {"type": "object", "properties": {"note": _TEXT}, "required": ["note"]}
    every = {
        "type": "object",
        "properties": {"notes": {"type": "array", "items": _TEXT}},
        "required": ["notes"],
    }
    replacing = "Replace your short notes on the person. Send the whole list, old notes and new."
    return [
        tool("add_note", "Remember one thing about the person.", one, add_note),
        tool("set_notes", replacing, every, set_notes),
    ]


def check_notes(notes: list[str]) -> None:
    if len(notes) > limits.NOTES or any(len(note) > limits.NOTE_CHARACTERS for note in notes):
        raise TooLarge(
            f"There can be {limits.NOTES} notes of up to {limits.NOTE_CHARACTERS} characters. "
            "Shorten them, or move some to memory."
        )


def _save(tx: Tx, owner: str, notes: list[str], keep_others: bool) -> None:
    others = people.get(tx, owner, lock=True).notes if keep_others else []
    notes = valid_notes([*others, *notes])
    check_notes(notes)
    people.change(tx, owner, notes=notes)
