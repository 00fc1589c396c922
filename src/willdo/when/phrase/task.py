"""What is to be done: the request without its schedule and its courtesies."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.runs import GLUE, Clause
from willdo.when.phrase.tokens import Token
from willdo.when.phrase.vocabulary import FILLERS, words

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
LINKS = "again? to|that|about|of|for|re|saying"
OPENERS = (
    "can|could|would|will you",
    "i'd|id like|love you? to",
    "i would like|love you? to",
    "i|we need|want|have|got you? to",
    "i've got to",
    "i|we? must|should|gotta",
    "it'd be great if you could",
    "schedule a? task|job to|for|:",
    "make sure to|you",
    "be able to",
)
CLOSERS = (
    "thanks a lot",
    "thank you",
    "for me",
    "will|would you",
    "if you can|could",
    "please|thanks|thx|cheers|ta",
)
ALSO_CONTENT = words("there right thank cool")
POINTERS = words("that this it those these them same again above")
LIGHT = (
    POINTERS
    | WORK
    | words("the thing one me us about of do repeat redo for to like just with doing schedule")
)
ASKING = words("can could would will you set a an up give send me i need want like i'd add create please")
UNNAMED = {"wake": "Wake up", "get": "Wake up", "alarm": "Alarm", "timer": "Time is up"}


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


def read_task(message: Message, used: list[Clause]) -> Task:
    rest = without_schedule(message, used)
    ask = message.ask or _told_to(message, rest)
    if ask and (reminder := _reminder(message, rest, ask)):
        return reminder
    body = _trimmed(message, rest)
    said = {message[at].word for at in body}
    leans = _only_points(message, body) or bool(said & {"above", "same"} and len(said) < 8)
    is_work = ask or leans or message[body[0]].word in WORK or said & {"me", "want", "like"}
    reports = is_work and ("markdown" in said or ("report" in said and said & WRITING))
    kind, target = Kind.TASK if is_work else Kind.REMINDER, Target.REPORT if reports else Target.CHAT
    return Task(_written(message, body) or message.text.strip(), kind, target, leans)


def title_of(instruction: str) -> str:
    first = " ".join(re.split(SENTENCE_END, instruction.strip())[0].split()).rstrip(".!")
    return first if len(first) <= MAX_TITLE else first[: MAX_TITLE - 1].rsplit(" ", 1)[0].rstrip(",;:") + "…"


def without_schedule(message: Message, used: list[Clause]) -> list[int]:
    """The places of the tokens that are neither the schedule's nor glue between its clauses."""
    taken: set[int] = set()
    end = 0
    for clause in sorted(used, key=lambda clause: clause.start):
        before = message[clause.start - 1].word
        if before in ("a", "an", "my") and not (message.ask and message.ask.start == clause.end):
            continue
        glued = end and set(message.words(end, clause.start)) <= GLUE
        start = end if glued else clause.start - (before in ("for", "(", ","))
        end = clause.end + (message[clause.end].word == ")")
        taken.update(range(start, end))
    return [at for at in range(len(message.tokens)) if at not in taken]


def _told_to(message: Message, rest: list[int]) -> range | None:
    """A reminder says "tell me to", where a task says "tell me the price"."""
    tokens = [message[at] for at in rest]
    for index, at in enumerate(rest):
        if Cursor(tokens, at=index).sees("tell|text|message|get me to"):
            return range(at, at + 2)
    return None


def _reminder(message: Message, rest: list[int], ask: range) -> Task | None:
    """None where there is something to look up or judge, since a reminder is delivered with no model."""
    before, after = [at for at in rest if at < ask.start], [at for at in rest if at >= ask.stop]
    body = _trimmed(message, after, LINKS)
    earlier = [message[at].word for at in before if at >= message.start_of(ask.start, SENTENCE_ENDS)]
    conditional = "if" in earlier and "you" not in earlier[earlier.index("if") :][:2]
    looks_up = bool(body) and message.cursor(body[0]).sees("if|when|whether|with|what|what's|which|how|only")
    if conditional or looks_up or ("and" in earlier[-2:] and WORK & set(earlier)):
        return None
    if not _only_points(message, body):
        said = {message[at].word for at in body}
        context = _context(message, before) if said & {"it", "them"} and len(said) < 5 else []
        return Task(". ".join(_written(message, part) for part in (context, body) if part), Kind.REMINDER)
    if context := _context(message, before):
        return Task(_written(message, context), Kind.REMINDER)
    if body:
        return Task(message.text.strip(), Kind.REMINDER, leans_on_conversation=True)
    return Task(UNNAMED.get(message[ask.start].word, "Reminder"), Kind.REMINDER)


def _only_points(message: Message, body: list[int]) -> bool:
    said = {message[at].word for at in body if message[at].word not in BREAKS}
    return not said or (said <= LIGHT and bool(said & POINTERS))


def _context(message: Message, before: list[int]) -> list[int]:
    """What came before "remind me", as in "I need to call the bank, remind me at 3"."""
    end = len(before)
    while end and message[before[end - 1]].word in ASKING | FILLERS:
        end -= 1
    return _trimmed(message, before[:end])


def _trimmed(message: Message, places: list[int], *links: str) -> list[int]:
    c, skipped = Cursor([message[at] for at in places]), FILLERS
    while c.at < len(places):
        word = c.peek().word
        if word in BREAKS or (word in skipped and (word not in ALSO_CONTENT or c.peek(1).word in BREAKS)):
            c.at += 1
        elif c.at + 1 < len(places) and c.take(*links):
            links, skipped = (), words("please")
        elif not c.take("for me", *OPENERS):
            break
    end = len(places)
    while end > c.at and (size := _closing(c.tokens[c.at : end])):
        end -= size
    return places[c.at : end]


def _closing(tokens: list[Token]) -> int:
    """How many of the last tokens are courtesy or punctuation."""
    for size in range(min(len(tokens), 3), 0, -1):
        c = Cursor(tokens[-size:])
        closes = c.take(*CLOSERS) and c.at == size
        if closes and (c.peek(-1).word in ("please", "me", "thx") or _is_apart(tokens, size)):
            return size
    return tokens[-1].word in BREAKS | {"and", "so"}


def _is_apart(tokens: list[Token], size: int) -> bool:
    return len(tokens) == size or tokens[-size - 1].word in BREAKS


def _written(message: Message, places: list[int]) -> str:
    """The person's own spelling and spacing, with a capital."""
    written = message.text[message[places[0]].start : message[places[0]].end] if places else ""
    for previous, at in pairwise(places):
        if at == previous + 1:
            written += message.text[message[previous].end : message[at].end]
        else:
            written += (
                " " * (message[at].word not in BREAKS) + message.text[message[at].start : message[at].end]
            )
    first = written.partition(" ")[0]
    return written[0].upper() + written[1:] if first.isalpha() and first.islower() else written
