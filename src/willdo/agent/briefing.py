"""The system message: the prompt first, and what changes last, so that a model's cache is hit."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeAlias

from willdo.core.values import JsonObject, shorten
from willdo.store.people import Person
from willdo.tools.tool import Reads, RunContext

Section: TypeAlias = Callable[[RunContext], Awaitable[str]]
"""A few lines for the system message."""

_MOST_TOOL_TOKENS = 40_000
_TONES = {
    "formal": "Use a formal tone.",
    "casual": "Use a casual tone.",
    "playful": "Use a playful tone.",
}


def system_message(prompt: str, today: datetime, sections: Iterable[str]) -> str:
    # The time of day is told among the messages, since a prefix that changed every minute is never cached.
    date = f"Today is {today:%A}, {today.day} {today:%B %Y} ({today.tzinfo})."
    return "\n\n".join([prompt, f"# Now\n{date}", *filter(None, sections)])


def time_of_day(now: datetime) -> str:
    return f"[It is {now:%H:%M} on {now:%A}, {now.day} {now:%B}.]"


def without_time_of_day(text: str) -> str:
    """A model that is asked for the person's own words may copy the time that stands before them."""
    return re.sub(r"\[It is \d\d:\d\d on [^]]*\]\s*", "", text)


def room_for_tools(window: int) -> int:
    return min(window * 3 // 10, _MOST_TOOL_TOKENS)


def mark_prompt(context: RunContext, person: Person, in_thread: Iterable[str], *also_shown: object) -> None:
    """Record what a prompt holds: the person's data, their thread's marks, and anything else private."""
    context.has_read.update(map(Reads, in_thread))
    if any([person.notes, *map(person.preferences.get, ("name", "interests")), *also_shown]):
        context.has_read.add(Reads.PRIVATE)


def about_preferences(preferences: JsonObject) -> str:
    name, language, interests = (preferences.get(key) for key in ("name", "language", "interests"))
    sentences = [
        name and f"The person's name is {_one_line(name)}.",
        _TONES.get(preferences.get("tone", "")),
        language and f"Reply in {_one_line(language)}.",
        interests and f"Their interests: {_one_line(', '.join(interests))}.",
    ]
    return " ".join(filter(None, sentences))


def about_notes(notes: Sequence[str]) -> str:
    return listing("Current notes", notes) or "Current notes: none."


def about_context(entries: Sequence[str], characters: int) -> str:
    """What the front end says of itself."""
    longest = _fair_share(sorted(map(len, entries)), characters)
    shown = [shorten(entry, longest) for entry in entries]
    return "\n".join(["From the app that the person is using:", *shown]) if shown else ""


def listing(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{heading}:", *(f"- {_one_line(line)}" for line in lines)]) if lines else ""


def _fair_share(sizes: Sequence[int], room: int) -> int:
    """The length to cut the longest to, after the short ones have taken all that they need."""
    for place, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - place)):
            return max(share, 2)
        room -= size
    return max(sizes, default=0)


def _one_line(text: str) -> str:
    return " ".join(text.split())
