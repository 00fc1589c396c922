"""The tool through which the model keeps the person's notes."""

from willdo.agent.shared_state import valid_notes
from willdo.core import limits
from willdo.core.errors import TooLarge
from willdo.core.values import JsonObject
from willdo.store import people
from willdo.store.database import Database
from willdo.tools.tool import Audience, Bookkeeping, Context, Effect, Prominence, Tool


def notes_tool(db: Database) -> Tool:
    async def set_notes(args: JsonObject, context: Context) -> str:
        notes = valid_notes(args["notes"])
        check_notes(notes)
        await db.write(people.change, context.owner, notes=notes)
        return "Saved. Do not call set_notes again; confirm in a few words."

    return Tool(
        name="set_notes",
        description="Replace your short notes on the person. Send the whole list, old notes and new.",
        parameters={
            "type": "object",
            "properties": {"notes": {"type": "array", "items": {"type": "string"}}},
            "required": ["notes"],
        },
        handler=set_notes,
        effect=Effect.IDEMPOTENT,
        bookkeeping=Bookkeeping.LASTING,
        audiences=frozenset({Audience.CHAT, Audience.JOB}),
        prominence=Prominence.ALWAYS,
    )


def check_notes(notes: list[str]) -> None:
    if len(notes) > limits.NOTES or any(len(note) > limits.NOTE_CHARACTERS for note in notes):
        raise TooLarge(
            f"There can be {limits.NOTES} notes of up to {limits.NOTE_CHARACTERS} characters. "
            "Shorten them, or move some to memory."
        )
