"""What is to be done: the request without its schedule and its courtesies."""

import re
from dataclasses import dataclass
from enum import StrEnum

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.intent import (
    POLITE,
    SENTENCE_ENDS,
    Ask,
    is_question,
    is_statement,
    opening,
    sentences,
)
from willdo.when.phrase.runs import GLUE, Clause
from willdo.when.phrase.tokens import Kind as TokenKind
from willdo.when.phrase.tokens import Token
from willdo.when.phrase.vocabulary import FILLERS, words


class Kind(StrEnum):
    REMINDER = "reminder"
    TASK = "task"


class Target(StrEnum):
    CHAT = "chat"
    REPORT = "report"


@dataclass(frozen=True)
class Task:
    title: str
    instruction: str
    kind: Kind
    target: Target
    leans_on_conversation: bool
    asks_nothing_else: bool


MAX_TITLE = 60
WORK = words("""
    check summarise summarize send tell show give list fetch get find search look run rerun poll monitor watch
    scan email post generate write draft compile create export sync pull back backup archive purge prune
    rotate restart rebuild deploy upload download update refresh query report analyse analyze review compare
    count clear delete vacuum reset snapshot let see verify test research translate forward save brief recap
    do make prepare produce collect grab ping notify alert what what's how is are any
""")
WRITING = words("write save generate create produce compile make prepare as into draft")
OPENERS = (
    *POLITE[:1],
    "i'd|id like|love you? to",
    "i would like|love you? to",
    "i|we need|want|have|got you? to",
    "i've got to",
    "i|we must|should|gotta",
    "schedule a? task|job? to|for|:",
    "make sure to|you",
    "be able to",
    "mind",
)
COURTESIES = FILLERS - {"there", "right", "now", "well"} | words("for me you much a lot in advance very")
POINTERS = words("that this it those these them same again above")
LIGHT = (
    POINTERS
    | WORK
    | words("the thing one me us about of repeat redo for to like just with keep doing schedule")
)
OTHER_ASKS = (
    "and|then|plus ,? also|please|now|meanwhile",
    "and|then|plus|, tell|show|give|send|find|get|help|remind|let|ping me|us",
    "and|then|plus|, can|could|would|will|do|are you",
    "and|then|plus|,|- what|what's|how|who|why|where|when|cancel|delete|explain|search|list",
    ", and|then",
    "also|btw|meanwhile",
    "by the way",
)


def read_task(text: str, tokens: list[Token], used: list[Clause], ask: Ask | None) -> Task:
    ask = ask or _told_to(tokens, used)
    kept = _outside(tokens, used, ask)
    before = [at for at in kept if ask and at < ask.start]
    after = [at for at in kept if not ask or at >= ask.end]
    body = _trimmed(tokens, after, asked=bool(ask))
    said = {tokens[at].word for at in body if tokens[at].kind is not TokenKind.MARK}
    points = not said - LIGHT and (bool(said & POINTERS) or not said)
    if (
        ask
        and (points or (said & {"it", "them"} and len(said) < 4))
        and (context := _context(tokens, before))
    ):
        body, points = context, False
    elif ask and not said and tokens[ask.start].word not in ("remind", "reminder"):
        points = False
    kind = _kind(tokens, body, ask, points)
    if kind is Kind.TASK and ask:
        body = _trimmed(tokens, sorted({*kept, *range(ask.start, ask.end)}), asked=False)
    instruction = _written(text, tokens, body) or _unnamed(tokens, ask)
    reports = kind is Kind.TASK and ("markdown" in said or ("report" in said and bool(said & WRITING)))
    return Task(
        title=title_of(instruction),
        instruction=instruction,
        kind=kind,
        target=Target.REPORT if reports else Target.CHAT,
        leans_on_conversation=points or bool(said & {"above", "same"} and len(said) < 8),
        asks_nothing_else=bool(ask and _asks_nothing_else(tokens, kept, ask)),
    )


def title_of(instruction: str) -> str:
    first = re.split(r"(?<=[.!?])\s|\n", instruction.strip())[0].rstrip(".!")
    return first if len(first) <= MAX_TITLE else first[: MAX_TITLE - 1].rsplit(" ", 1)[0].rstrip(",;:") + "…"


def _told_to(tokens: list[Token], used: list[Clause]) -> Ask | None:
    """ "Tell me to" is a reminder, where "tell me the price" is a task."""
    ends = {clause.start: clause.end for clause in used}
    for at in range(len(tokens)):
        c = Cursor(tokens, at=at)
        if c.take("tell|text|message|ask|get me"):
            while c.at in ends:
                c.at = ends[c.at]
            return Ask(at, at + 2) if c.sees("to") else None
    return None


def _outside(tokens: list[Token], used: list[Clause], ask: Ask | None) -> list[int]:
    """The places of the tokens that are not the schedule's, nor glue between its clauses."""
    taken: set[int] = set()
    end = None
    for clause in sorted(used, key=lambda clause: clause.start):
        glued = end is not None and all(token.word in GLUE for token in tokens[end : clause.start])
        start = end if glued and end is not None else clause.start
        if start and tokens[start - 1].word in ("a", "an") and clause.end < len(tokens) and not ask:
            continue
        taken.update(range(start - (start > 0 and tokens[start - 1].word in ("for", "(", ",")), clause.end))
        end = clause.end
        if end < len(tokens) and tokens[end].word == ")":
            taken.add(end)
    return [at for at in range(len(tokens)) if at not in taken]


def _trimmed(tokens: list[Token], places: list[int], *, asked: bool) -> list[int]:
    c = Cursor([tokens[at] for at in places])
    links = ("for me", "again? to|that|about|of|for|re|saying", "again") if asked else ()
    while c.at < len(places):
        if c.peek().word in FILLERS or (
            (c.peek().kind is TokenKind.MARK and c.peek().word not in "/~.@#") or c.peek().word == "."
        ):
            c.at += 1
        elif len(places) - c.at > 1 and c.take(*links):
            links = ()
        elif not c.take(*OPENERS):
            break
    end = len(places)
    while end > c.at and (size := _closing_courtesy(c.tokens[c.at : end])):
        end -= size
    return places[c.at : end]


def _closing_courtesy(tokens: list[Token]) -> int:
    said = [token.word for token in tokens[-3:]]
    for closing in (
        ["thanks", "a", "lot"],
        ["thank", "you"],
        ["for", "me"],
        ["will", "you"],
        ["would", "you"],
    ):
        if said[-len(closing) :] == closing:
            return len(closing)
    return said[-1] in SENTENCE_ENDS | words(", - : please thanks thx cheers ta ty ok okay and so")


def _context(tokens: list[Token], before: list[int]) -> list[int]:
    """What came before "remind me", as in "I need to call the bank, remind me at 3"."""
    breaks = [index for index, at in enumerate(before) if tokens[at].word in SENTENCE_ENDS | {",", "-", "so"}]
    asking = words("can could would will you set a an up give send me i need want like i'd add create please")
    whole = not all(tokens[at].word in asking for at in before[breaks[-1] + 1 if breaks else 0 :])
    return _trimmed(tokens, before if whole else before[: breaks[-1] if breaks else 0], asked=False)


def _kind(tokens: list[Token], body: list[int], ask: Ask | None, points: bool) -> Kind:
    """A reminder needs no model, so it cannot look anything up or judge a condition."""
    first = tokens[body[0]].word if body else ""
    if not ask:
        return (
            Kind.TASK
            if first in WORK or points or "me" in {tokens[at].word for at in body}
            else Kind.REMINDER
        )
    earlier = opening(tokens, 0).peek().word
    works_first = any(token.word == "and" for token in tokens[max(ask.start - 2, 0) : ask.start]) and (
        earlier in WORK or any(token.word in ("check", "look", "see") for token in tokens[: ask.start])
    )
    conditional = first in ("if", "when", "whether", "with", "what", "which", "how", "only")
    return Kind.TASK if conditional or works_first else Kind.REMINDER


def _written(text: str, tokens: list[Token], places: list[int]) -> str:
    pieces = []
    for index, at in enumerate(places):
        token, previous = tokens[at], tokens[places[index - 1]] if index else None
        if previous and previous.start == token.start:
            continue
        if previous:
            adjacent = places[index - 1] == at - 1
            pieces.append(text[previous.end : token.start] if adjacent else " " * (token.word not in ",.!?;"))
        pieces.append(text[token.start : token.end])
    written = "".join(pieces)
    return (
        written[:1].upper() + written[1:]
        if written.split(" ")[0].isalpha() and written.split(" ")[0].islower()
        else written
    )


def _unnamed(tokens: list[Token], ask: Ask | None) -> str:
    word = tokens[ask.start].word if ask else ""
    return {"wake": "Wake up", "get": "Wake up", "alarm": "Alarm", "timer": "Time is up"}.get(
        word, "Reminder"
    )


def _asks_nothing_else(tokens: list[Token], kept: list[int], ask: Ask) -> bool:
    """Every other phrase is a courtesy or tells something, and the reminder has no second request in it."""
    rest = [tokens[at] for at in kept if at >= ask.end]
    if any(Cursor(rest, at=at).sees(*OTHER_ASKS) for at in range(len(rest))):
        return False
    phrases: list[list[Token]] = [[]]
    for at in kept:
        if at < ask.start:
            phrases += [[]] if tokens[at].word in SENTENCE_ENDS | {",", "-", "so"} else []
            phrases[-1].append(tokens[at])
    lead_in = phrases.pop()
    phrases += [rest[sentence.start : sentence.stop] for sentence in sentences(rest)[1:]]
    return all(token.word in LEAD_IN or token.kind is TokenKind.MARK for token in lead_in) and all(
        map(_asks_nothing, phrases)
    )


LEAD_IN = FILLERS | words("""
    can could would will you i i'd we like love want need to set up a an add create make put schedule give
    send me mind be able possible it is get have do think little friendly gentle new recurring repeating start
    for
""")


def _asks_nothing(phrase: list[Token]) -> bool:
    said = {token.word for token in phrase if token.kind is not TokenKind.MARK}
    c = opening(phrase, 0)
    tells = (is_statement(c) or c.sees("i|we need|have|must|gotta to?")) and not is_question(c)
    return said <= COURTESIES or (tells and not said & {"you", "know"} and phrase[-1].word != "?")
