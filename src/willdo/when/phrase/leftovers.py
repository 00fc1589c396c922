"""Time-like words that no clause read. One that may change the schedule makes the parser unsure."""

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.intent import SENTENCE_ENDS
from willdo.when.phrase.ownership import BREAKS
from willdo.when.phrase.places import PLACES, city_zone
from willdo.when.phrase.runs import Clause
from willdo.when.phrase.tokens import Kind, Token
from willdo.when.phrase.vocabulary import DETERMINERS, OCCASIONS, UNITS, VAGUE_TIMES, words

NOT_BEFORE = words("""
    before after by since or not other alternate most some certain several few odd even last next first early
    late mid half bi semi past than within until between except every per penultimate following previous
""")
NOT_AFTER = words(
    "or before after unless except until till but time timezone ago later earlier early late between"
)
CONDITIONS = words("until except unless skip skipping excluding whenever")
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
RELATIVE = words("before after later earlier early prior beforehand ahead apart advance off")
BEFORE_A_UNIT = words("other alternate few several per same following odd even most some all twice once")
TIME_PREPOSITIONS = words("at on in during before after around over through throughout from starting for by")
VAGUELY_OFTEN = words("other few so now once time couple single second third half working odd even school")


def leftover(tokens: list[Token], used: list[Clause], read: list[Clause], repeats: bool) -> Token | None:
    """The first word that stands in the way. `used` is the schedule's share of the clauses `read`."""
    covered = {at for clause in read for at in range(clause.start, clause.end)}
    starts, ends = {clause.start for clause in used}, {clause.end for clause in used}
    for at, token in enumerate(tokens):
        c = Cursor(tokens, at=at)
        if at in covered:
            continue
        follows = at in ends or (at - 1 in ends and c.peek(-1).word in (",", "(", "-"))
        if (
            (at + 1 in starts and _qualifies_what_follows(c))
            or (follows and _qualifies_what_precedes(c, touching=at in ends))
            or _is_loose_time(c)
            or (repeats and _is_loose_limit(c))
            or (at > min(starts) and c.sees(*CORRECTIONS))
        ):
            return token
    return None


def _qualifies_what_follows(c: Cursor) -> bool:
    token, following = c.peek(), c.peek(1)
    if following.word in ("at", "on", "in", "every", "for", "until", "starting", "from", "except"):
        named = c.peek(-1).word in DETERMINERS or c.peek(-2).word in DETERMINERS or token.kind is Kind.NUMBER
        return token.word in ("or", "not", "except") or (
            token.word in UNITS and not named and not c.peek(-1).value
        )
    return token.word in NOT_BEFORE or (
        token.kind in (Kind.NUMBER, Kind.ORDINAL) and not c.peek(-1).is_plain_word
    )


def _qualifies_what_precedes(c: Cursor, touching: bool) -> bool:
    token, following = c.peek(), c.peek(1)
    has_clock = any(c.peek(-back).word in ("am", "pm") or c.peek(-back).kind is Kind.CLOCK for back in (1, 2))
    if token.word in ("before", "after", "but") and (has_clock or following.word in ("i", "we", "only")):
        return following.is_time_like or following.word in ("only", "not")
    if token.word in NOT_AFTER or c.sees(
        "only if|when|during|on|in", "and again", "when|while|once i|i'm|we|the|it"
    ):
        return token.word != "time" or not c.sees("time to|for")
    if token.kind in (Kind.NUMBER, Kind.DECIMAL, Kind.ORDINAL):
        return (not following.is_plain_word and following.word not in UNITS) or (
            touching and following.word == "to"
        )
    if c.sees("and|to|-|/") and following.kind in (Kind.NUMBER, Kind.ORDINAL):
        return not c.peek(2).is_plain_word or c.peek(2).word in ("to", "remind")
    if (
        token.word == "in"
        and has_clock
        and (following.word in PLACES.keys() - {"my", "our", "local"} or city_zone(following.word))
    ):
        return True
    noun = c.peek(2) if following.word in DETERMINERS else following
    narrows = (token.word in TIME_PREPOSITIONS and not has_clock) or token.word in ("during", "in", "on")
    if narrows and (noun.word in OCCASIONS or noun.word in UNITS):
        return True
    names_zone = "time" in (following.word, c.peek(2).word) and not c.peek(1).plural and token.is_plain_word
    return (touching and token.word in UNITS) or (has_clock and touching and names_zone and _is_a_name(c))


def _is_a_name(c: Cursor) -> bool:
    verbs = words("to log track check tell it's take make spend that about record submit enter")
    return c.peek().word not in verbs and c.peek(1).word not in DETERMINERS


def _is_loose_time(c: Cursor) -> bool:
    token, before, following = c.peek(), c.peek(-1), c.peek(1)
    if token.word in VAGUE_TIMES:
        return before.word not in DETERMINERS | {"to", "for"} and not (
            token.word in ("soon", "later", "overnight") and before.is_plain_word and before.word != "me"
        )
    if token.word == "every":
        return (
            not following.is_plain_word
            or following.word in VAGUELY_OFTEN | OCCASIONS
            or (len(following.word) < 3 and following.word != "of")
        )
    if token.word in UNITS and token.kind is Kind.WORD:
        return (
            following.word in RELATIVE - {"off"} and before.word not in ("my", "our")
        ) or before.word in BEFORE_A_UNIT
    if token.kind is Kind.NUMBER:
        return (
            before.word in ("at", "around", "until")
            and token.value < 2400
            and c.peek(-2).word != "look"
            and (not following.is_plain_word or following.word == "to")
        )
    if token.word in ("am", "pm"):
        return before.is_time_like
    return token.kind in (Kind.CLOCK, Kind.ZONE, Kind.CRON) or token.word in (
        "oclock",
        "*",
        "weekday",
        "tomorrow",
    )


def _is_loose_limit(c: Cursor) -> bool:
    """A limit that no clause could read: "until it is done", "but not on holidays", "stop after Easter"."""
    apart = c.peek(-1).word in BREAKS | {"but", "and"}
    coming = [c.peek(ahead) for ahead in range(1, 6)]
    coming = coming[: next((at for at, token in enumerate(coming) if token.word in SENTENCE_ENDS), 5)]
    timely = any(
        token.word in OCCASIONS or (token.is_time_like and token.kind is not Kind.NUMBER) for token in coming
    )
    if c.peek().word in CONDITIONS and c.peek(-1).word not in DETERMINERS:
        return apart or timely or c.sees("until")
    if c.sees(
        "not|only|never on|in|during|when|while|if",
        "stop|stopping|ending|starting when|once|after|on|in|at|from",
    ):
        return True
    return (c.sees("during|throughout|while") and timely) or c.sees(
        "for a? few|several|while|bit", "for the next few|several"
    )
