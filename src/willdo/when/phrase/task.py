"""What is to be done: the request without its schedule and its courtesies, in the person's own letters."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from willdo.when.phrase.language import HAN, language
from willdo.when.phrase.message import SplitMessage
from willdo.when.phrase.patterns import words
from willdo.when.phrase.word_classes import (
    BREAKS,
    COURTESIES,
    FRAME,
    LINKS,
    QUESTIONS,
    SENTENCE_ENDS,
    SUBJECTS,
    WANTING,
)
from willdo.when.rrule import summary_of

MAX_TITLE = 60
# Not the full stop of "Dr.", "Mrs." or "e.g.".
SENTENCE_END = r"(?i)(?<=[.!?])(?<!\b[a-z]\.)(?<!\b(?:dr|mr|ms|st|vs)\.)(?<!\bmrs\.)\s|\n"
WORK = words("""
    check summarise summarize send tell show give list fetch get find search look run rerun poll monitor watch
    scan email post generate write draft compile create export sync pull backup archive purge prune rotate
    restart rebuild deploy upload download update refresh query report analyse analyze review compare count
    clear delete vacuum reset snapshot let see verify test research translate forward save brief recap curl
    prepare produce collect ping notify alert what what's how is are any if keep share schedule
""")
WRITING = words("write save generate create produce compile make prepare as into draft")
POINTERS = words("that this it those these them same again above too also let's lets")
LIGHT = (
    POINTERS
    | WORK
    | words("the thing one me us about of do repeating redo for to like just with doing but and")
)
LOOKING_UP = words("if when whether with what what's which how only")
SECOND_REQUESTS = QUESTIONS | words("""
    please when cancel delete remove explain summarise summarize search list translate draft remind-me
""")
UNNAMED = {"wake-me": "Wake up", "alarm": "Alarm", "timer": "Time is up"}


class Kind(StrEnum):
    REMINDER = "reminder"
    TASK = "task"


class Target(StrEnum):
    CHAT = "chat"
    REPORT = "report"


@dataclass(frozen=True)
class Task:
    instruction: str
    kind: Kind
    target: Target = Target.CHAT
    leans_on_conversation: bool = False
    stands_alone: bool = False
    """It is a reminder that needs no earlier message, and the message asks for nothing else."""


def read_task(message: SplitMessage, schedule: frozenset[int]) -> Task:
    rest = _without_schedule(message, schedule)
    ask = _ask(message, rest)
    if ask is not None and (reminder := _reminder(message, rest, ask)):
        return reminder
    follows_schedule = message.is_english and message.opening(0) in schedule
    body = _trimmed(message, rest, words("to") if follows_schedule else frozenset())
    if not body and (name := _event_name(message)):
        return Task(name, Kind.REMINDER)
    said = {message[at] for at in body}
    leans = _only_points(message, body) or bool(said & {"above", "same"} and len(said) < 8)
    is_work = ask is not None or leans or message[body[0]] in WORK or said & {"me", "want", "like"}
    reports = is_work and ("markdown" in said or ("report" in said and said & WRITING))
    kind, target = Kind.TASK if is_work else Kind.REMINDER, Target.REPORT if reports else Target.CHAT
    return Task(_written(message, body) or message.text.strip(), kind, target, leans)


def title_of(instruction: str) -> str:
    first = " ".join(re.split(SENTENCE_END, re.sub(r"^[\s.!?]+(?<=\s)", "", instruction))[0].split()).rstrip(
        ".!"
    )
    return first if len(first) <= MAX_TITLE else first[: MAX_TITLE - 1].rsplit(" ", 1)[0].rstrip(",;:") + "…"


def _without_schedule(message: SplitMessage, schedule: frozenset[int]) -> list[int]:
    taken, kept = set(schedule), range(0)
    for at in schedule:
        if at - 1 not in schedule and message[at - 1] in ("for", ",", "(", "cron", "rrule"):
            taken.add(at - 1)
        if message[at + 1] == ")":
            taken.add(at + 1)
        if message[at - 1] in ("before", "after") and message[at] in ("my", "our"):
            kept = range(at, max(schedule) + 1)
    # "15 minutes before my 3pm call" is about "my 3pm call".
    taken -= set(kept)
    return [at for at in range(len(message)) if at not in taken]


def _event_name(message: SplitMessage) -> str:
    return next(
        (summary_of(one.notation.rrule) for one in message.tokens if one.notation and one.notation.rrule), ""
    )


def _ask(message: SplitMessage, rest: list[int]) -> int | None:
    """ "Tell me at 5 to leave" is a reminder too, though the time parts its words."""
    told = (
        me
        for verb, me, to in zip(rest, rest[1:], rest[2:], strict=False)
        if [message[verb], message[me], message[to]] == ["tell", "me", "to"]
    )
    return message.ask if message.ask is not None else next(told, None)


def _reminder(message: SplitMessage, rest: list[int], ask: int) -> Task | None:
    """None where there is something to look up or judge, since a reminder is delivered with no model."""
    before, after = [at for at in rest if at < ask], [at for at in rest if at > ask]
    body = _trimmed(message, after, LINKS)
    earlier = [message[at] for at in before if at >= message.start_of(ask, SENTENCE_ENDS)]
    if (
        "if" in earlier
        or (body and message[body[0]] in LOOKING_UP)
        or ("and" in earlier[-2:] and WORK & set(earlier))
    ):
        return None
    while before and message[before[-1]] in FRAME | WANTING | {"tell"}:
        before.pop()
    context = _trimmed(message, before, LINKS if not message.is_english else frozenset())
    alone = message.ask is not None and _asks_nothing_else(message, context, body)
    if not _only_points(message, body):
        said = {message[at] for at in body}
        parts = (context if said & {"it", "them"} and len(said) < 5 else [], body)
        return Task(
            ". ".join(_written(message, part) for part in parts if part), Kind.REMINDER, stands_alone=alone
        )
    if context:
        return Task(_written(message, context), Kind.REMINDER, stands_alone=alone)
    if body:
        return Task(message.text.strip(), Kind.REMINDER, leans_on_conversation=True)
    name = UNNAMED.get(message[ask], "Reminder")
    # A bare "remind me at 8" may be about the reminder that was just set.
    alone &= name != "Reminder" or "in" in message.words
    return Task(language(message.language).sentences.get(name, name), Kind.REMINDER, stands_alone=alone)


def _asks_nothing_else(message: SplitMessage, context: list[int], body: list[int]) -> bool:
    """What comes before only tells something, and the reminder holds no second request."""
    if not message.is_english:
        return not (context and body) and not any(
            message[at] in SENTENCE_ENDS | {"me", "what"} for at in body
        )
    if context:
        said = [message[at] for at in context]
        tells = said[0] in SUBJECTS | {"my", "our", "the"} or (
            message[context[0] - 1] == "please" and not body
        )
        if (
            not tells
            or message[context[-1] + 1] not in BREAKS
            or {"?", "you", "said", "says", "know"} & set(said)
        ):
            return False
    if body and message[body[0]] == "not" and message[body[0] + 1] != "to":
        return False
    for at in body:
        joins = message[at - 1] in ("and", "then", ",", "-") and at != body[0]
        if message[at] in SENTENCE_ENDS and message[at - 1] not in ("dr", "mr", "mrs", "ms", "st"):
            return False
        if message[at] in ("also", "btw", "meanwhile", "instead") or (
            joins and message[at - 1] == "," and message[at] in ("and", "then", "but")
        ):
            return False
        if joins and (
            message[at] in SECOND_REQUESTS
            or message[at + 1] in ("me", "us")
            or (
                message[at] in ("set", "add", "put", "save", "create")
                and message[at + 1] in ("a", "an", "it", "another")
            )
        ):
            return False
    return True


def _only_points(message: SplitMessage, body: list[int]) -> bool:
    said = {message[at] for at in body} - BREAKS
    return not said or (said <= LIGHT and bool(said & POINTERS))


def _trimmed(message: SplitMessage, places: list[int], links: frozenset[str] = frozenset()) -> list[int]:
    """Without punctuation and courtesies at either end, nor the word that links it to "remind me"."""
    first, last, skipped = 0, len(places), FRAME - {"cron", "crontab"}
    while first < last:
        word = message[places[first]]
        if word in links and first + 1 < last:
            # After "to", "just" or "thank you" is the task's own word.
            links, skipped = (
                links & {"that"} if word == "about" and not message.is_english else frozenset(),
                BREAKS - {"so"} | {"please"},
            )
        elif word not in skipped:
            break
        first += 1
    while first < last:
        word = message[places[last - 1]]
        is_apart = (
            last - 1 == first
            or message[places[last - 1] - 1] in BREAKS
            or places[last - 1] - 1 != places[last - 2]
        )
        if not (word in BREAKS - {")"} | {"and", "please"} or (word in COURTESIES and is_apart)):
            break
        last -= 1
    return places[first:last]


def _written(message: SplitMessage, places: list[int]) -> str:
    """The person's own spelling and spacing, with a capital."""
    tokens = message.tokens
    written = message.written(places[0], places[0]) if places else ""
    for previous, at in pairwise(places):
        if at == previous + 1:
            written += message.text[tokens[previous].end : tokens[at].end]
        else:
            is_spaced = message[at] not in BREAKS - {"so", "(", "-"} and not re.match(f"[{HAN}]", written[-1])
            written += " " * is_spaced + message.written(at, at)
    first = written.partition(" ")[0].rstrip(",:")
    return written[0].upper() + written[1:] if first.isalpha() and first.islower() else written
