"""Preferences and notes: what counts as one, and how a client's copy is merged with the person's."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from willdo.core import limits
from willdo.core.errors import TooLarge
from willdo.core.values import Json, JsonObject, Record

SERVER_KEYS = ("jobs", "plan")

Short = Annotated[str, StringConstraints(max_length=100)]


class Preferences(Record):
    name: Short = ""
    tone: Literal["formal", "casual", "playful"] = "casual"
    language: Short = "English"
    interests: list[Short] = Field(default_factory=list, max_length=50)


def merge_preferences(current: JsonObject, given: JsonObject | None, sent: JsonObject) -> JsonObject:
    """Apply what the client changed since it was `given` the state. A new thread only adds."""
    wanted = _valid_preferences(sent.get("preferences"))
    if given is None:
        return current | {key: value for key, value in wanted.items() if value}
    before = _valid_preferences(given.get("preferences"))
    return current | {key: value for key, value in wanted.items() if value != before.get(key)}


def merge_notes(current: list[str], given: JsonObject | None, sent: JsonObject) -> list[str]:
    if not isinstance(sent.get("notes"), list):
        return current
    wanted, before = valid_notes(sent["notes"]), valid_notes((given or {}).get("notes"))
    removed, known = set(before) - set(wanted), {*before, *current}
    added = [note for note in wanted if note not in known]
    merged = wanted if before == current else [note for note in current if note not in removed] + added
    check_notes(merged)
    return merged


def check_notes(notes: list[str]) -> None:
    if len(notes) > limits.NOTES or any(len(note) > limits.NOTE_CHARACTERS for note in notes):
        raise TooLarge(
            f"There can be {limits.NOTES} notes of up to {limits.NOTE_CHARACTERS} characters. "
            "Shorten them, or move some to memory."
        )


def state_for_client(preferences: JsonObject, notes: list[str], sent: JsonObject) -> JsonObject:
    """The person's state, with whatever else the client keeps in it."""
    own = sent["preferences"] if isinstance(sent.get("preferences"), dict) else {}
    state = {key: value for key, value in sent.items() if key not in (*SERVER_KEYS, "preferences")}
    if own or preferences:
        state["preferences"] = own | Preferences(**preferences).model_dump()
    return state | {"notes": notes}


def valid_notes(value: Json) -> list[str]:
    notes = value if isinstance(value, list) else []
    return list(dict.fromkeys(note.strip() for note in notes if isinstance(note, str) and note.strip()))


def _valid_preferences(value: Json) -> JsonObject:
    valid: JsonObject = {}
    for key in Preferences.model_fields.keys() & (value if isinstance(value, dict) else {}):
        item = valid_notes(value[key]) if isinstance(value[key], list) else value[key]
        with suppress(ValidationError):
            valid[key] = getattr(Preferences.model_validate({key: item}), key)
    return valid
