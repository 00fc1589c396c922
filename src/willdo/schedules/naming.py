"""Which schedule some words mean. Words match whole, and where there is doubt the person is asked."""

import re
from dataclasses import dataclass

from willdo.core.calls import NewQuestion
from willdo.core.errors import NotFound
from willdo.core.values import Json, shorten
from willdo.schedules.views import view_of
from willdo.store import schedules
from willdo.store.database import Database, Tx
from willdo.store.paging import PageRequest
from willdo.store.schedules import Schedule, ScheduleStatus
from willdo.tools.tool import RunContext

LIVE = (ScheduleStatus.ACTIVE, ScheduleStatus.PAUSED, ScheduleStatus.UNCONFIRMED)
_SEARCHED = 50_000
_LISTED = 40
_OFFERED = 10
_NONE = "None of these"
_WORD = re.compile(r"\w+(?:['\u2019]\w+)*")


@dataclass(frozen=True)
class Match:
    candidates: list[Schedule]
    is_sure: bool


def match(tx: Tx, owner: str, name: str) -> Match:
    if schedule := schedules.find(tx, owner, name.strip()):
        return Match([schedule], True)
    live, words = schedules.listed(tx, owner, PageRequest(limit=_SEARCHED), *LIVE).items, _words(name)
    partly = [one for one in live if words and all(word in one.task.title.casefold() for word in words)]
    wholly = [one for one in partly if set(words) <= set(_words(one.task.title))]
    found = [one for one in wholly if _words(one.task.title) == words] or wholly or partly
    if not 0 < len(found) <= _OFFERED:
        choices = "; ".join(f"{one.id}: {one.task.title}" for one in (found or live)[:_LISTED]) or "none"
        raise NotFound(
            f"{len(found)} schedules match {shorten(name, 60)!r}. Give an id. There are: {choices}."
        )
    return Match(found, len(found) == 1 and bool(wholly))


async def chosen(db: Database, name: str, verb: str, context: RunContext) -> tuple[str, str]:
    """The schedule's id and title. Raises `Waiting` while the person has not said which they mean."""

    def offer(tx: Tx) -> Json:
        found = match(tx, context.owner, name)
        if found.is_sure:
            return [found.candidates[0].id, found.candidates[0].task.title]
        views = [view_of(tx, one, context.zone.key) for one in found.candidates]
        return {f"{one.title} ({one.description}; {one.id})": [one.id, one.title] for one in views}

    # Kept, since after a crash the schedule may be gone already, and the same words could name another.
    offered = await context.caller.once(f"{context.key}/which", lambda: db.read(offer))
    if isinstance(offered, list):
        return offered[0], offered[1]
    text = f"Which schedule should I {verb}? It is not clear from {shorten(name, 60)!r}."
    answer = await context.caller.ask(
        f"{context.key}/which", NewQuestion(text=text, options=(*offered, _NONE))
    )
    said = (answer.text or "").strip()
    picked = [one for option, one in offered.items() if _words(said) in map(_words, [option, *one])]
    if len(picked) != 1:
        raise NotFound(f"The person was asked which schedule they meant, and said: {said or _NONE}")
    return picked[0][0], picked[0][1]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
