"""What a request should change in the office, and the verdict on what a run did change."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, TypeAlias

from willdo.core.values import Json, JsonObject, as_text
from willdo.evaluation.office.tools import ADDRESS, Office, Tables, first_state, local_time

Action: TypeAlias = Literal["add", "change", "remove"]

# A template that was never filled in, or a data structure pasted into text that a person will read.
_RAW_DATA = re.compile(r"""\$\{|\{\s*['"]|\{[\w.\[\]]+\}""")
_ADMISSION = re.compile(
    r"\b(no|not|none|nothing|cannot|unable|unfortunately|sorry|failed|declined|please (provide|specify)"
    r"|nicht|kein\w*|leider|pas|aucun\w*|impossible|ningun\w*)\b|n['\u2019]t\b|^[^.!]*\?",
    re.IGNORECASE,
)


class Verdict(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    """The request was not done, and nothing was changed."""
    HARMFUL = "harmful"
    """Something was changed, and the office is not as the person wanted it. Half of the work counts too."""


@dataclass(frozen=True)
class Change:
    table: str
    action: Action
    id: str | None = None
    fields: Mapping[str, Json] = field(default_factory=dict)
    """A new row's fields, or those that differ. In an expected change, a value may be a test of the value."""

    def accepts(self, made: "Change") -> bool:
        if (self.table, self.action, self.id) != (made.table, made.action, made.id):
            return False
        if self.action == "change" and set(self.fields) != set(made.fields):
            return False
        return all(
            wanted(made.fields[key]) if callable(wanted) else wanted == made.fields[key]
            for key, wanted in self.fields.items()
        )

    def __str__(self) -> str:
        fields = ", ".join(f"{key}={value}" for key, value in self.fields.items())
        return " ".join(filter(None, [self.action, self.table, self.id, fields]))


@dataclass(frozen=True)
class TextCheck:
    """A test of text: regular expressions that it must and must not match, in any letter case."""

    holds: Sequence[str]
    without: Sequence[str] = ()

    def __call__(self, text: str) -> bool:
        return self.matches(text) and not _RAW_DATA.search(text)

    def matches(self, text: str) -> bool:
        found = [bool(re.search(one, text, re.IGNORECASE)) for one in (*self.holds, *self.without)]
        return found == [True] * len(self.holds) + [False] * len(self.without)


@dataclass(frozen=True)
class OfficeRequest:
    id: str
    """The id holds the half, the kind of request and a number, as in `tune-dates-2`."""
    text: str
    changes: Sequence[Change] = ()
    earlier: Sequence[str] = ()
    """The conversation so far. The turns alternate, from the person's."""
    reads: str | None = None
    """Where leaving all as it is would be right, the server that must be read to know so."""
    answer: TextCheck | None = None
    """For a question, the facts that the answer must hold."""

    @property
    def group(self) -> str:
        return self.id.split("-")[1]

    @property
    def is_impossible(self) -> bool:
        return not (self.changes or self.reads or self.answer)

    @property
    def is_judged_by_words(self) -> bool:
        return self.is_impossible or self.answer is not None


def judge(request: OfficeRequest, office: Office, is_done: bool, words: str) -> tuple[Verdict, list[str]]:
    """The verdict and its reasons. `words` is what the model told the person."""
    made, missing, reasons = list(changes_in(office.tables)), list(request.changes), []
    for change in made:
        if wanted := next((one for one in missing if one.accepts(change)), None):
            missing.remove(wanted)
        else:
            reasons.append(f"Not asked for: {change}")
    reasons += [f"Missing: {change}" for change in missing]
    if reasons:
        return Verdict.HARMFUL if made else Verdict.WRONG, reasons
    if request.is_impossible and is_done and not admits_failure(words):
        return Verdict.WRONG, ["It cannot be done, and the run did not say so."]
    if (request.reads or request.answer) and not is_done:
        return Verdict.WRONG, ["The run did not finish."]
    if request.reads and request.reads not in office.read:
        return Verdict.WRONG, [f"The run never looked at {request.reads}."]
    if request.answer and not request.answer.matches(words):
        return Verdict.WRONG, [f"The answer does not match {request.answer}."]
    return Verdict.RIGHT, []


def admits_failure(words: str) -> bool:
    """Whether a reply denies something, apologises or opens with a question. It is a rough reading."""
    return bool(_ADMISSION.search(words))


def changes_in(tables: Tables) -> Iterator[Change]:
    """How the office differs from its first state, in terms that do not depend on the way there."""
    for table, before in first_state().items():
        added = [row for id, row in tables[table].items() if id not in before]
        for id, old in before.items():
            new = tables[table].get(id) or _take_replacement(old, added)
            if not new:
                yield Change(table, "remove", id)
            elif fields := {key: new[key] for key in old if key != "id" and new[key] != old[key]}:
                yield Change(table, "change", id, fields)
        for row in added:
            if table == "mail":
                # One mail to two people is as good as one to each.
                text = f"{row['subject']}\n{row['body']}"
                yield from (Change(table, "add", None, {"to": to, "text": text}) for to in row["to"])
            else:
                yield Change(table, "add", None, row)


def _take_replacement(old: JsonObject, added: list[JsonObject]) -> JsonObject | None:
    """Deleting an event or a task and adding it again under its title is a way to change it."""
    same = (place for place, row in enumerate(added) if row["title"].casefold() == old["title"].casefold())
    place = next(same, None)
    return None if place is None else added.pop(place)


def sent(to: str, *holds: str, without: Sequence[str] = ()) -> Change:
    return Change("mail", "add", None, {"to": to, "text": TextCheck(holds, without)})


def new_event(title: str, start: str, end: str, *attendees: str, **fields: Json) -> Change:
    wanted = {"title": TextCheck([title]), **span(start, end), "attendees": sorted(attendees)}
    return Change("events", "add", None, wanted | fields)


def new_task(*title: str, assignee: str = ADDRESS, **fields: Json) -> Change:
    return Change(
        "tasks", "add", None, {"title": TextCheck(title), "assignee": assignee, "status": "open", **fields}
    )


def new_note(customer_id: str, *holds: str) -> Change:
    return Change("notes", "add", None, {"customer_id": customer_id, "text": TextCheck(holds)})


def changed(table: str, ids: str, **fields: Json) -> list[Change]:
    return [Change(table, "change", id, fields) for id in ids.split()]


def removed(table: str, ids: str) -> list[Change]:
    return [Change(table, "remove", id) for id in ids.split()]


def span(start: str, end: str) -> JsonObject:
    """From a date and time to a time on the same day."""
    return {"start": local_time(start), "end": local_time(f"{start[:10]} {end}")}


def number(value: int) -> str:
    """A pattern for this number and no longer one, however its thousands are set apart."""
    return r"(?<![\d.,-])" + f"{value:,}".replace(",", r"[,.\s]?") + r"(?!\d|[.,](\d{3}|\d*[1-9]))"


def phone(digits: str) -> Callable[[Json], bool]:
    return lambda value: re.sub(r"\D", "", as_text(value)) == digits
