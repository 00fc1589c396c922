"""Secrets are hidden in all that a run shows or prompts with, and stay whole between its steps."""

from willdo.core.errors import InvalidInput
from willdo.core.redaction import MARK, redact
from willdo.core.values import JsonObject, as_text
from willdo.runs import keys
from willdo.runs.journal import Journal


def with_secrets(shown: JsonObject, asked: JsonObject) -> JsonObject:
    """The arguments that were recorded or approved, with the secrets back in those that were not changed."""
    return {
        name: asked[name] if name in asked and redact(asked[name]) == value else value
        for name, value in shown.items()
    }


def check_stores_no_mark(tool: str, args: JsonObject, journal: Journal) -> None:
    """Whoever read a text with a secret hidden in it would write the mark back in the secret's place."""
    if MARK not in as_text(args):
        return
    has_hidden = any(key.endswith(keys.unredacted("")) for key in journal.memos)
    sources = [journal.run.request, journal.run.spec.get("plan"), journal.run.spec.get("task")]
    if has_hidden or MARK not in as_text([*sources, *(call.result for call in journal.calls.values())]):
        raise InvalidInput(
            f"{tool} would store {MARK} in place of text that is hidden from the model. "
            "Change only the part that needs it, or use a plan, whose steps pass the whole text on."
        )
