"""Time-like words that the schedule did not use. One that might change it makes the parser unsure.

They are looked for beside the schedule's own words, and a few kinds anywhere. The rest are the task's.
"""

from collections.abc import Iterator
from itertools import count

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.neighbours import (
    EVENT_LINKS,
    HARMLESS,
    opens_a_time,
    qualifies_next,
    qualifies_previous,
)
from willdo.when.phrase.runs import GLUE, Clause
from willdo.when.phrase.said import DAY_SLOTS
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import (
    DETERMINERS,
    FILLERS,
    OCCASIONS,
    TIME_WORDS,
    UNITS,
    words,
)

SMALL_WORDS = words("the this next a an and at on in of all past following same")
SEASONS = words("summer winter spring autumn fall term semester season")
PASSED_OVER = FILLERS | words(", ( ) - again for like say sharp the a an")
SOFTENERS = ("just|right|shortly|straight|well|sometime|ideally|preferably|maybe", "a little|bit|while")
CORRECTIONS = (
    "no|oh|sorry ,? wait|make|actually",
    "wait ,? no|make",
    "make|scratch that",
    "i mean|meant",
    "or rather|maybe",
    "never mind",
    "nevermind",
    "on second thought|thoughts",
    "actually ,? no|don't|forget|cancel",
)
THAT_DAY = ("that|same day|morning|afternoon|evening|night|date", "on the day")
UNREAD_LIMITS = (
    "until",
    "not|only|never on|in|during|when|while",
    "stop|stopping|ending|starting|start|begin when|once|after|on|in|at|from|next",
    "starting|ending the",
    "for the? next? a? few|several|while|bit",
    "in total",
    "but not this|next|that|the",
    "at|on no time|day",
    "as long as",
)
EXCEPTING = words("except unless skip skipping excluding whenever during throughout while")
RELATIVE = words("before after later earlier early prior apart beforehand ahead")
VAGUELY_OFTEN = words("other few so now once time couple single second third half working odd even school")


def leftover(message: Message, used: list[Clause], read: list[Clause]) -> int | None:
    """Where the first such word is. `used` is the schedule's share of the clauses `read`."""
    return min(_suspects(message, used, read), default=None)


def _suspects(message: Message, used: list[Clause], read: list[Clause]) -> Iterator[int]:
    taken, covered = _places(used), _places(read)
    slots = {slot for clause in used for slot in clause.said.slots}
    for clause in used:
        if clause.start - 1 not in covered and qualifies_next(message.cursor(clause.start - 1)):
            yield clause.start - 1
        if message[clause.start - 1].word == "again" and _follows_the_task(clause, message, taken):
            yield clause.start - 1
        after = clause.end + (message[clause.end].word in (",", "(", "-"))
        if (c := message.cursor(after)).take(*SOFTENERS) and c.peek().word in EVENT_LINKS:
            after = c.at
        resumes = next(at for at in count(after) if at in covered or message[at].word not in GLUE) in covered
        if not resumes and qualifies_previous(message.cursor(after), slots):
            yield after
        yield from _continuation(message, clause.end, taken)
    yield from _beside_the_ask(message, taken)
    if not slots & {"clocks", "parts", "interval", "delay"}:
        yield from (clause.start for clause in read if clause.said.hint and clause.start > min(taken))
    request = min([*taken, *(message.ask or ())])
    for at in range(message.start_of(request, SENTENCE_ENDS), len(message.tokens)):
        c = message.cursor(at)
        if at not in covered and (_is_loose_time(c) or ("repeats" in slots and _is_loose_limit(c))):
            yield at
        if at > request and not slots & DAY_SLOTS and c.sees(*THAT_DAY):
            yield at
        if at > request and (c.sees(*CORRECTIONS) or _corrects_a_number(c)):
            yield at


def _places(clauses: list[Clause]) -> set[int]:
    return {at for clause in clauses for at in range(clause.start, clause.end)}


def _follows_the_task(clause: Clause, message: Message, taken: set[int]) -> bool:
    """At 2 to call the bank, then again tomorrow."""
    since = max((at for at in taken if at < clause.start), default=clause.start)
    return "to" in message.words(since, clause.start) and not clause.said.repeats


def _corrects_a_number(c: Cursor) -> bool:
    apart = c.peek(-1).word in BREAKS
    return apart and c.take("actually|sorry|no|oops ,? at?") and c.peek().kind in (Kind.NUMBER, Kind.CLOCK)


def _continuation(message: Message, at: int, taken: set[int]) -> Iterator[int]:
    """A time word that only small words part from the schedule: "every day this summer"."""
    start = at
    while at not in taken and message[at].word in SMALL_WORDS:
        at += 1
    token = message[at]
    modifies = message[at + 1].is_content and message[at - 1].word not in ("this", "next")
    if at > start and at not in taken and not modifies and token.word in TIME_WORDS | SEASONS:
        yield at


def _beside_the_ask(message: Message, taken: set[int]) -> Iterator[int]:
    """The first unused word after "remind me", and the first of the phrase before it."""
    if not message.ask:
        return
    at = message.ask.stop
    while at in taken or message[at].word in PASSED_OVER or message.cursor(at).sees("in for"):
        at += 1
    if message.words(at - 2, at) == ["for", "the"]:  # wake me for the 7am train
        at -= 2
    sandwiched = at - 1 in taken and {at + 1, at + 2} & taken and message[at].is_content
    if sandwiched or opens_a_time(message.cursor(at)):
        yield at
    at = message.opening(message.start_of(message.start_of(message.ask.start) - 1)).at
    c = message.cursor(at)
    if at < message.ask.start and at not in taken and c.peek().word in EVENT_LINKS and not c.sees(*HARMLESS):
        yield at


def _is_loose_time(c: Cursor) -> bool:
    """What is a time wherever it stands, though no clause could read it."""
    token, before, following = c.peek(), c.peek(-1), c.peek(1)
    if token.word == "every" and token.typed != "ever":
        vague = following.word in VAGUELY_OFTEN | OCCASIONS
        return vague or following.is_time_like or len(following.word) < 2
    if token.word in UNITS and token.kind is Kind.WORD:
        relative = following.word in RELATIVE or c.peek(2).word == "advance"
        counted_off = relative and before.word != "the" and c.peek(-2).word != "than"
        return counted_off or before.word in ("other", "alternate", "twice", "once")
    if token.kind in (Kind.NUMBER, Kind.DECIMAL):
        return before.word in ("at", "around") and token.value < 2400 and not following.is_content
    if token.word in ("am", "pm"):
        return before.is_time_like
    return token.kind in (Kind.CLOCK, Kind.ZONE, Kind.CRON) or token.word in ("oclock", "*", "tomorrow")


def _is_loose_limit(c: Cursor) -> bool:
    """A limit that no clause could read: "until it is done", "but not on holidays", "stop after Easter"."""
    if c.sees(*HARMLESS):
        return False
    if c.peek(-1).word in DETERMINERS | {"to"} and not c.sees("until i|we|it|the"):
        return False
    if c.peek().word not in EXCEPTING:
        return c.sees(*UNREAD_LIMITS)
    coming = (c.peek(ahead) for ahead in range(1, 5))
    timely = any(
        token.word in OCCASIONS or (token.is_time_like and token.kind is not Kind.NUMBER) for token in coming
    )
    return timely or c.peek(-1).word in BREAKS | {"but", "and"}
