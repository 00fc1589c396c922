"""Whether words ask for a schedule, or only ask about one, undo one or tell of something."""

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.vocabulary import words

POLITE = (
    "can|could|would|will|might you",
    "can|could|may i|we please? get|have|ask|be|set|do|schedule|run",
    "would|is|will it be? possible|ok|okay|too",
    "is|are there a|any way|chance",
    "do|would you mind|think|reckon",
    "are you able",
    "how|what about",
    "why don't|not",
    "what i|we need|want|would|really",
    "what i'd",
)
QUESTIONS = (
    "what|what's|when's|where|where's|why|who|who's|which|how|how's",
    "when is|are|was|were|do|does|did|will|should|can",
    "is|are|was|were|am|did|didn't|does|doesn't|isn't|aren't|has|hasn't|wasn't|weren't",
    "do|have|haven't|should|shall|will|can|could|would i|we|you|they|he|she|there",
    "will|should|would it|the|my|that",
    "i wonder|wondered|forget|forgot what|when|whether",
)
ASKING_WHAT = "again? ,? what|what's|where|who|why|how|which"
UNDOING = words("""
    cancel cancelling stop delete remove pause disable clear drop kill scrap unschedule mute silence unset
    change move reschedule snooze edit postpone push shift skip resume rid nix ditch quit forget
""")
UNDOING_AT_FIRST = words("off list show update end")
SCHEDULES = words("""
    reminder reminders alarm alarms timer timers schedule schedules notification notifications nudge nudges
    ping pings alert alerts reminding pinging nagging nudging bugging one thing job
""")
NEGATIONS = words("don't never not no didn't won't doesn't needn't shouldn't")
NOT_NEGATING = words("forget mind why forgetting remember trouble if")
SUBJECTS = words("""
    i we he she they it my our the his her their there i'm we're it's he's she's they're i've we've you i'll
""")
WISHES = words("need needs want wanna must should gotta appreciate ought supposed please")


def why_not_a_request(message: Message, first: int) -> str | None:
    """`first` is where the schedule's words begin."""
    ask = message.ask
    focus = ask.start if ask else first
    phrase = message.start_of(focus, BREAKS | {"so", "but"})
    c = message.opening(phrase)
    asks_what = ask and first > ask.stop and message.cursor(ask.stop).sees(ASKING_WHAT, "when is|was|my|the")
    # In "how often do you check? every hour?" the time goes on with the question.
    goes_on = (
        not ask and c.at == first and message[phrase - 1].word == "?" == message[message.end_of(first)].word
    )
    if asks_what or goes_on or (c.at < focus and c.at != first and is_question(c)):
        return "That is a question, not a request for a schedule."
    if ask and _looks_back(message, ask):
        return "That is not a request for a schedule."
    end = ask.stop if ask else message.end_of(focus, SENTENCE_ENDS)
    lead_in = message.words(phrase, focus)
    if _undoes(message.words(phrase, end)) or _negates(lead_in[-6:] if ask else lead_in[:5]):
        return "That stops or changes something. It is not a request for a new schedule."
    return None


def is_question(c: Cursor) -> bool:
    return c.sees(*QUESTIONS) and not c.sees(*POLITE)


def is_statement(c: Cursor) -> bool:
    """Whether the words tell something ("we deploy on Fridays") and do not ask ("I need to deploy")."""
    coming = [c.peek(ahead).word for ahead in range(1, 5)]
    obliged = any(
        pair in (["have", "to"], ["got", "to"], ["would", "like"]) for pair in (coming[:2], coming[1:3])
    )
    return c.peek().word in SUBJECTS and not WISHES & set(coming) and not obliged


def _looks_back(message: Message, ask: range) -> bool:
    """Thanks for reminding me; you pinged me at 5. But not "it would help if you reminded me"."""
    verb, before = message[ask.start].word, message.words(ask.start - 2, ask.start)
    return (verb.endswith("ing") and before[-1:] == ["for"]) or (
        verb.endswith("ed") and before != ["if", "you"]
    )


def _undoes(said: list[str]) -> bool:
    for at, word in enumerate(said):
        following = said[at + 1 : at + 8]
        if word in ("unschedule", "snooze"):
            return True
        if word in ("stop", "quit") and "".join(following[:1]).endswith("ing"):
            return True
        undoes = word in UNDOING or (word in UNDOING_AT_FIRST and at < 4)
        makes_new = {"a", "an"} & set(following[:2]) or "and" in following
        if undoes and SCHEDULES & set(following) and not makes_new:
            return True
    return "anymore" in said


def _negates(lead_in: list[str]) -> bool:
    return bool(NEGATIONS & set(lead_in)) and not NOT_NEGATING & set(lead_in)
