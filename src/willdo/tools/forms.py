"""A person's answer to a tool's form. A terminal or a chat has only words to answer with."""

from willdo.core.calls import Answer
from willdo.core.errors import InvalidInput
from willdo.core.values import Json, JsonObject
from willdo.tools.arguments import filled_form
from willdo.tools.results import parsed

_YES = ("yes", "y", "ok", "okay", "done", "true")
_NO = ("no", "n", "false")


def fit_to_form(form: JsonObject | None, answer: Answer) -> Answer:
    """A refusal, or an approval whose `args` fit the form. `InvalidInput` says what does not."""
    if answer.approved is False:
        return answer
    if not form or not form.get("properties"):
        agreed = not answer.text or _plain(answer.text) in _YES
        return Answer(approved=agreed, text=answer.text, args={})
    fields, required = form["properties"], form.get("required") or ()
    defaults = {name: one["default"] for name, one in fields.items() if name in required and "default" in one}
    values = _from_words(form, answer.text) if answer.args is None else answer.args
    meant = {name: _meant(fields.get(name, {}), value) for name, value in values.items()}
    return Answer(approved=True, text=answer.text, args=filled_form(form, defaults | meant))


def _from_words(form: JsonObject, text: str | None) -> JsonObject:
    name, *others = needed = form.get("required") or list(form["properties"])
    if not text:
        is_consent = not others and form["properties"].get(name, {}).get("type") == "boolean"
        return {name: True} if is_consent else {}
    if not others:
        return {name: text}
    if isinstance(values := parsed(text), dict):
        return values
    raise InvalidInput(f"It takes a value for each of {', '.join(needed)}.")


def _meant(field: JsonObject, value: Json) -> Json:
    """A yes for a tick box, or a choice by its title."""
    if not isinstance(value, str):
        return value
    if field.get("type") == "boolean":
        return (dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)).get(_plain(value), value)
    values = field.get("enum", ())
    choices = [*zip(values, field.get("enumNames") or values, strict=False)]
    choices += [(one.get("const"), one.get("title")) for one in field.get("oneOf", ())]
    meant = [choice for choice, title in choices if _plain(value) in (_plain(choice), _plain(title))]
    return meant[0] if len(meant) == 1 and value not in dict(choices) else value


def _plain(words: object) -> str:
    return str(words).strip(" .!\n").casefold()
