"""Time-like words that the schedule did not use. One that might change it makes the parser unsure.

They are looked for beside the schedule's own words, and a few kinds anywhere. The rest are the task's.
"""

from collections.abc import Iterator

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.places import PLACES, city_zone
from willdo.when.phrase.runs import Clause
from willdo.when.phrase.surroundings import LEADERS
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import DETERMINERS, FILLERS, OCCASIONS, UNITS, VAGUE_TIMES, words

NUMERALS = (Kind.NUMBER, Kind.DECIMAL, Kind.ORDINAL)
NOT_BEFORE = words("""
    before after by since or not other alternate most some certain several few odd even last next first early
    late mid half bi semi past than within until between except every per penultimate following previous
""")
NOT_AFTER = words("half next or unless except until ago later earlier early late between timezone")
EVENT_LINKS = words("on at in during before after around over through throughout from starting by when once")
HARMLESS = (
    "in case|chat|here",
    "on|by|in|through|over email|mail|text|telegram|slack|sms",
    "on my phone",
    "before i forget",
    "when i'm|we're away|off|out",
    "at least|all",
    "or so",
    "whenever|when|if there is one",
)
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
UNREAD_LIMITS = (
    "until",
    "not|only|never on|in|during|when|while",
    "stop|stopping|ending|starting|start|begin when|once|after|on|in|at|from|next",
    "starting|ending the",
    "for the? next? a? few|several|while|bit",
    "in total",
    "as long as",
)
EXCEPTING = words("except unless skip skipping excluding whenever during throughout while")
VAGUELY_OFTEN = words("other few so now once time couple single second third half working odd even school")


def leftover(message: Message, used: list[Clause], read: list[Clause]) -> int | None:
    """Where the first such word is. `used` is the schedule's share of the clauses `read`."""
    return min(_suspects(message, used, read), default=None)


def _suspects(message: Message, used: list[Clause], read: list[Clause]) -> Iterator[int]:
    taken, covered = _places(used), _places(read)
    slots = {slot for clause in used for slot in clause.said.slots}
    for clause in used:
        if clause.start - 1 not in covered and _qualifies_next(message.cursor(clause.start - 1)):
            yield clause.start - 1
        after = clause.end + (message[clause.end].word in (",", "(", "-"))
        after += message[after].word == "and" and after + 1 in covered
        if after not in covered and _qualifies_previous(message.cursor(after), slots):
            yield after
    for at in _beside_the_ask(message, taken):
        if _opens_a_time(message.cursor(at)):
            yield at
    if not slots & {"clocks", "parts", "interval", "delay"}:
        yield from (clause.start for clause in read if clause.said.hint and clause.start > min(taken))
    request = min([*taken, *(message.ask or ())])
    for at in range(message.start_of(request, SENTENCE_ENDS), len(message.tokens)):
        c = message.cursor(at)
        if at not in covered and (_is_loose_time(c) or ("repeats" in slots and _is_loose_limit(c))):
            yield at
        if at > request and c.sees(*CORRECTIONS):
            yield at


def _places(clauses: list[Clause]) -> set[int]:
    return {at for clause in clauses for at in range(clause.start, clause.end)}


def _beside_the_ask(message: Message, taken: set[int]) -> Iterator[int]:
    """The first unused word after "remind me", and the first of the phrase before it."""
    if not message.ask:
        return
    at = message.ask.stop
    while at in taken or message[at].word in FILLERS | {",", "(", ")", "-", "again", "for", "like", "say"}:
        at += 1
    if not (message[at].word == "in" and message[at + 1].word == "for"):
        yield at
    at = message.opening(message.start_of(message.start_of(message.ask.start) - 1)).at
    if at < message.ask.start and at not in taken and message[at].word in EVENT_LINKS:
        yield at


def _opens_a_time(c: Cursor) -> bool:
    token = c.peek()
    timely = (token.is_time_like and not c.peek(1).is_content) or token.word in NOT_AFTER | VAGUE_TIMES
    return timely or (token.word in EVENT_LINKS and not c.sees(*HARMLESS))


def _qualifies_next(c: Cursor) -> bool:
    """Most Mondays; by Friday; the week on Monday."""
    token, before = c.peek(), c.peek(-1)
    if token.word in VAGUE_TIMES and token.word not in ("sometime", "later"):
        return before.word not in DETERMINERS
    if c.peek(1).word not in LEADERS:
        return token.word in NOT_BEFORE or (token.kind in NUMERALS and not before.is_plain_word)
    counted = before.value or {before.word, c.peek(-2).word} & DETERMINERS or before.is_content
    return token.word in ("or", "not", "except") or (token.word in UNITS and not counted)


def _qualifies_previous(c: Cursor, slots: set[str]) -> bool:
    """At 5 or 6; tomorrow before lunch; every day during term; 9am Narnia time."""
    token, following = c.peek(), c.peek(1)
    touching = c.peek(-1).kind is not Kind.MARK
    if c.sees(*HARMLESS):
        return False
    if token.kind in NUMERALS:
        return not following.is_content or (
            not touching and "repeats" in slots and c.peek(2).word in BREAKS | {""}
        )
    if c.sees("and|to|-|/") and following.kind in NUMERALS:
        return not c.peek(2).is_content
    if c.sees(
        "but only|not",
        "and a half",
        "only if|when",
        "and again|then again?",
        "when|while|once i|i'm|we|the|it",
    ):
        return not c.sees("and then") or c.peek(2).word in ("again", *LEADERS)
    if token.word in EVENT_LINKS:
        return _names_an_occasion(c, slots)
    if token.word in NOT_AFTER or token.word in VAGUE_TIMES or (touching and token.word in UNITS):
        return True
    return touching and bool(slots & {"clocks", "window"}) and _names_a_zone(c)


def _names_an_occasion(c: Cursor, slots: set[str]) -> bool:
    link, timed = c.peek().word, bool(slots & {"clocks", "delay"})
    coming = [c.peek(ahead) for ahead in range(1, 4)]
    coming = coming[
        : next(
            (
                at
                for at, token in enumerate(coming)
                if token.kind is Kind.MARK or token.word in LEADERS | {"to"}
            ),
            3,
        )
    ]
    if link in ("before", "after", "at", "around", "by"):
        return any(token.is_time_like for token in coming[:1]) or (
            not timed and link != "by" and bool(coming)
        )
    if link == "from":
        return any(token.is_time_like for token in coming)
    if link == "in" and coming and timed and coming[0].word not in DETERMINERS:
        return coming[0].word in OCCASIONS or bool(PLACES.get(coming[0].word) or city_zone(coming[0].word))
    return any(
        token.word in OCCASIONS or token.word in UNITS or token.word in VAGUE_TIMES for token in coming
    )


def _names_a_zone(c: Cursor) -> bool:
    verbs = words("to log track check tell it's take make spend that about find record submit enter")
    named = c.peek().word not in verbs and c.peek(1).word not in DETERMINERS
    return named and "time" in (c.peek(1).word, c.peek(2).word) and not c.peek(1).plural


def _is_loose_time(c: Cursor) -> bool:
    """What is a time wherever it stands, though no clause could read it."""
    token, before, following = c.peek(), c.peek(-1), c.peek(1)
    if token.word == "every" and token.typed != "ever":
        return (
            following.is_time_like or following.word in VAGUELY_OFTEN | OCCASIONS or len(following.word) < 2
        )
    if token.word in UNITS and token.kind is Kind.WORD:
        relative = following.word in ("before", "after", "later", "earlier", "prior", "apart", "beforehand")
        return before.word in ("other", "alternate", "twice", "once") or (relative and before.word != "the")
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
