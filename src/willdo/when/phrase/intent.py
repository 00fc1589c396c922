"""What a message wants: a reminder, a task, or something that is no schedule at all."""

from dataclasses import dataclass

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import FILLERS, words

NUDGE = "reminder|reminders|nudge|ping|alert|notification|alarm|timer|shout|poke|buzz|prod|prompt"
ASKS = (
    "remind|ping|nudge|nag|poke|bug|prod|buzz|pester|prompt|alert|notify|warn me|us",
    "reminding|pinging|nudging|nagging me|us",
    "wake me|us up?",
    "get me up",
    "don't let me|us forget",
    "do not let me|us forget",
    "don't forget",
    "do not forget",
    "help? me? remember",
    "make sure i|we don't? forget|remember?",
    "be|get reminded|nudged|pinged|woken up?",
    "heads up",
    "note to self",
    NUDGE,
    "remind",
)
POLITE = (
    "can|could|would|will|might you",
    "can|could|may i|we please? get|have|ask|be|set",
    "would|is|will it be? possible|ok|okay",
    "is|are there a|any way|chance",
    "do|would you mind|think",
    "are you able",
    "how|what about",
    "why don't|not",
    "what i need|want|would",
    "what i'd",
)
QUESTIONS = (
    "what|what's|when|when's|where|where's|why|who|who's|which|how|how's|whether",
    "is|are|was|were|am|did|didn't|does|doesn't|isn't|aren't|has|hasn't|wasn't",
    "do|have|haven't|should|shall|will|can|could|would i|we|you|they|he|she|it|there|the|my|that",
)
UNDOING = words("""
    cancel cancelling stop delete remove pause disable clear drop kill scrap unschedule mute silence unset end
    change move reschedule snooze edit update postpone push shift skip resume list show rid off nix ditch quit
""")
SCHEDULES = words("""
    reminder reminders alarm alarms timer timers schedule schedules notification notifications nudge nudges
    ping pings alert alerts reminding pinging nagging nudging bugging one
""")
NEGATIONS = words("don't never not no didn't won't doesn't needn't shouldn't without")
SUBJECTS = words(
    "i we he she they it my our the his her their there i'm we're it's he's she's they're i've you"
)
WISHES = words("need needs want wanna like must should gotta love appreciate ought got have supposed please")
SENTENCE_ENDS = words(". ! ? ;") | {"\n"}


@dataclass(frozen=True)
class Ask:
    """The words that ask for a reminder, as a range of tokens."""

    start: int
    end: int


def find_ask(tokens: list[Token]) -> Ask | None:
    """The first "remind me" or the like. A verb outranks a noun such as "alarm", which may be the task's."""
    cursor, found = Cursor(tokens), []
    for at, token in enumerate(tokens):
        cursor.at = at
        if token.word in _ASK_OPENERS and cursor.take(*ASKS) and _is_for_the_asker(cursor, at):
            found.append(Ask(at, cursor.at))
    verbs = [ask for ask in found if ask.end - ask.start > 1]
    return next(iter(verbs or found), None)


_ASK_OPENERS = words(" ".join(pattern.split()[0] for pattern in ASKS).replace("|", " ")) | {
    "help",
    "remember",
}


def _is_for_the_asker(c: Cursor, at: int) -> bool:
    """Not "ping the server", "remind Bob" or "check the alarm"."""
    word = c.tokens[at].word
    if word == "remember":
        return c.sees("to")
    if c.at - at > 1:
        return True
    earlier = [token.word for token in c.tokens[max(at - 4, 0) : at] if not token.is_time_like]
    if word == "remind":
        return c.peek().is_time_like or c.sees("to|at|in|on|about|:")
    if word in ("reminder", "reminders") and "the" not in earlier[-1:]:
        return not c.sees("email|emails|letter")
    is_first = not earlier and word in ("alarm", "timer")
    return is_first or (bool({"a", "an", "set"} & set(earlier[-2:])) and bool(_SETTING & set(earlier)))


_SETTING = words("set me need want like get have start add create put up")


def sentences(tokens: list[Token]) -> list[range]:
    ends = [at + 1 for at, token in enumerate(tokens) if token.word in SENTENCE_ENDS]
    return [
        range(start, end) for start, end in zip([0, *ends], [*ends, len(tokens)], strict=True) if end > start
    ]


def opening(tokens: list[Token], at: int) -> Cursor:
    """A cursor at the first word from `at` that is not a greeting or a filler."""
    while at < len(tokens) and (tokens[at].word in FILLERS or tokens[at].kind is Kind.MARK):
        at += 1
    return Cursor(tokens, at=at)


def is_question(c: Cursor) -> bool:
    return c.sees(*QUESTIONS) and not c.sees(*POLITE, "do|have it|that|the|my")


def why_not_a_request(tokens: list[Token], ask: Ask | None, first: int) -> str | None:
    """`first` is where the schedule's words begin."""
    focus = ask.start if ask else first
    sentence = next(sentence for sentence in sentences(tokens) if focus in sentence)
    phrase = max(
        (at + 1 for at in range(sentence.start, focus) if tokens[at].word in (",", "-", ":", "so")),
        default=sentence.start,
    )
    c = opening(tokens, phrase)
    if c.at <= focus and is_question(c) and c.at != first:
        return "That is a question, not a request for a schedule."
    if (
        ask
        and first > ask.end
        and Cursor(tokens, at=ask.end).sees("again? ,? what|what's|when|where|who|why|how|which")
    ):
        return "That is a question, not a request for a schedule."
    before = [token.word for token in tokens[phrase:focus]]
    if _undoes(tokens, phrase, ask, sentence) or _negates(before, ask):
        return "That stops or changes something. It is not a request for a new schedule."
    return None


def _undoes(tokens: list[Token], phrase: int, ask: Ask | None, sentence: range) -> bool:
    said = [token.word for token in tokens[phrase : ask.end if ask else sentence.stop]]
    for at, word in enumerate(said):
        following = said[at + 1 : at + 8]
        if (
            word in ("stop", "quit")
            and following
            and following[0].endswith("ing")
            and following[0] != "evening"
        ):
            return True
        undoes = word in UNDOING and (at < 4 or word not in ("off", "list", "show", "update", "end"))
        makes_new = {"a", "an"} & set(following[:2]) or "and" in following
        if undoes and SCHEDULES & set(following) and not makes_new:
            return True
    return "anymore" in said or "nevermind" in said


def _negates(before: list[str], ask: Ask | None) -> bool:
    near = before[-6:] if ask else before[:5]
    kept = {"forget", "mind", "why", "forgetting", "remember", "trouble", "if"} & set(near)
    return bool(NEGATIONS & set(near)) and not kept


def is_statement(c: Cursor) -> bool:
    """Whether the words tell something ("we deploy on Fridays") and do not ask ("I need to deploy")."""
    wishes = any(c.peek(ahead).word in WISHES - {"have", "got", "like"} for ahead in range(1, 5))
    obliged = any(c.peek(n).word in ("have", "got", "has") and c.peek(n + 1).word == "to" for n in (1, 2))
    return c.peek().word in SUBJECTS and not wishes and not obliged
