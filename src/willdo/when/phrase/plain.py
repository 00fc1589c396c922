"""Whether a message asks for a reminder and for nothing else. A "no" only means that a model reads it."""

from itertools import groupby

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.intent import is_question, is_statement
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.runs import Clause
from willdo.when.phrase.task import without_schedule
from willdo.when.phrase.tokens import Token
from willdo.when.phrase.vocabulary import FILLERS, words

COURTESIES = FILLERS | words(
    "for me you much a lot in advance very good morning afternoon evening favor favour"
)
LEAD_IN = FILLERS | words("""
    can could would will you i i'd we like love want need to set up a an add create make put schedule give
    send me mind be able possible it is get have do think little friendly gentle new recurring repeating start
    for
""")
OTHER_ASKS = (
    "and|then|plus ,? please|now",
    "and|then|plus|, tell|show|give|send|find|get|help|remind|let|ping|write|make me|us",
    "and|then|plus|, can|could|would|will|do|are you",
    "and|then|plus|,|- what|what's|how|who|why|where|when|is|are|does|did",
    "and|then|plus|, cancel|delete|remove|stop|explain|summarise|summarize|search|list|translate|draft",
    "and|then|plus|, add|put|save|note it|that|this",
    "and|then|plus|, set|add|create|schedule a|an|another",
    ", and|then|but",
    "also|btw|meanwhile|instead",
    "by the way",
)


def asks_nothing_else(message: Message, used: list[Clause]) -> bool:
    """The reminder holds no second request, and every other phrase is a courtesy or tells something."""
    if not message.ask:
        return False
    rest = without_schedule(message, used)
    after = [message[at] for at in rest if at >= message.ask.stop]
    if any(Cursor(after, at=at).sees(*OTHER_ASKS) for at in range(len(after))):
        return False
    begins = message.start_of(message.ask.start, BREAKS | {"so"})
    lead_in = {message[at].word for at in rest if begins <= at < message.ask.start}
    earlier = _split([message[at] for at in rest if at < begins], BREAKS | {"so"})
    later = _split([message[message.ask.start], *after], SENTENCE_ENDS)[1:]
    questioned = "?" in message.words(0, begins) and bool(earlier)
    return lead_in <= LEAD_IN and not questioned and all(map(_asks_nothing, earlier + later))


def _split(tokens: list[Token], breaks: frozenset[str]) -> list[list[Token]]:
    return [
        list(phrase) for apart, phrase in groupby(tokens, lambda token: token.word in breaks) if not apart
    ]


def _asks_nothing(phrase: list[Token]) -> bool:
    said = {token.word for token in phrase if token.word[0].isalnum()}
    c = Message("", phrase).opening(0)
    tells = (is_statement(c) or c.sees("i|we need|have to", "i|we must|gotta")) and not is_question(c)
    return said <= COURTESIES or (tells and not said & {"you", "know", "said", "says", "typed", "wrote"})
