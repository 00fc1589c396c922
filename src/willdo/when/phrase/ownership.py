"""Whose a time is: the schedule's, or the task's ("the Friday report", "that the shop shuts at 5")."""

from collections import defaultdict
from enum import Enum, auto

from willdo.when.phrase import surroundings as signs
from willdo.when.phrase.message import Message
from willdo.when.phrase.patterns import DAILY
from willdo.when.phrase.runs import Clause, Run, gather
from willdo.when.phrase.said import LIMITS
from willdo.when.phrase.tokens import Kind
from willdo.when.phrase.vocabulary import DAY_PARTS, DOUBTFUL, FREQUENCIES, WEEKDAY_NUMBERS, words

TASK_PREPOSITIONS = words("for about of to since by before after than re regarding dated called named")
ASKING_ABOUT = words("what which when where who how")
NO_ERRANDS = (
    "explain|suggest|convert|calculate|translate|define",
    "remember|note that|my|i",
    "see you",
    "talk at|tomorrow|later",
)
OUTLOOKS = words("""
    forecast weather calendar agenda plan plans schedule events meetings meals menu outlook deadlines due
    appointments tasks priorities goals bookings shifts rota groceries
""")


class Claim(Enum):
    FIRM = auto()  # the schedule's, so it must fit with the rest
    LIKELY = auto()  # the schedule's if it fits, else the task's
    OPEN = auto()  # could be either, so the parser is sure only if it makes no difference
    TASK = auto()


def sort_clauses(clauses: list[Clause], message: Message) -> dict[Claim, list[Run]]:
    claims: dict[Claim, list[Run]] = defaultdict(list)
    if any(clause.said.lead and signs.follows_ask(clause.start, message) for clause in clauses):
        # "Ten minutes before my 3pm call" is counted from the task's own time.
        claims[Claim.FIRM].append(clauses)
        return claims
    free, runs = [], []
    for clause in clauses:
        chained = any(run[0].end == clause.start for run in claims[Claim.TASK][-1:])
        if chained and signs.is_bare_modifier([clause], message) and not clause.said.repeats:
            claims[Claim.TASK].append([clause])  # the 10am Monday review
        elif claim := _clause_claim(clause, message):
            claims[claim].append([clause])
        else:
            free.append(clause)
    for run in gather(free, message.tokens, across=clauses):
        owned = _owned_by_preposition(run, message)
        claims[Claim.TASK].append(run[:owned])
        runs += [run[owned:]] if run[owned:] else []
    anchors = [run for run in runs if _is_anchored(run, message)]
    for run in runs:
        others = [clause for other in runs if other is not run for clause in other]
        claims[Claim.FIRM if run in anchors else _run_claim(run, message, others, bool(anchors))].append(run)
    return claims


def _clause_claim(clause: Clause, message: Message) -> Claim | None:
    """For the clauses that are judged alone, whatever stands beside them."""
    before, after, said = message[clause.start - 1], message[clause.end], clause.said
    if signs.describes_a_noun(clause, message):
        # "A daily summary" asks for a repeat, where "the weekly report" only names the report.
        wanted = message[clause.start - 2].word in ("me", "us", "like", "want", "need", "get")
        if before.word in ("a", "an") and (wanted or message[clause.start].word in FREQUENCIES):
            return Claim.LIKELY
        return (
            Claim.OPEN
            if before.word in ("a", "the") and not (after.is_content or after.is_time_like)
            else Claim.TASK
        )
    if said.lasting and said.lasting.unit.seconds:
        return Claim.LIKELY
    if said.total and before.is_content and after.word in ("every", "daily"):
        return Claim.OPEN
    return None


def _owned_by_preposition(run: Run, message: Message) -> int:
    """How many of the run's clauses belong to a preposition of the task, as in "tickets for Friday at 8"."""
    start = run[0].start
    before, first = message[start - 1].word, message[start].word
    if first == "every" or run[0].said.cron or (before == "for" and _is_set_for(start, message)):
        return 0
    outlook = first in ("of", "for") and run[0].said.during and before in OUTLOOKS
    is_due = before == "due" and not run[0].said.repeats
    told_then_asked = signs.follows_its_verb(start, message) and message[run[0].end].word == ","
    if not (
        outlook or is_due or told_then_asked or (before in TASK_PREPOSITIONS and first not in signs.LEADERS)
    ):
        return 0
    seen = run[0].said.slots
    for index, clause in enumerate(run[1:], 1):
        timed_later = any(later.said.has_time for later in run[index:])
        opens_anew = (clause.said.repeats and not clause.said.parts) or message[clause.start].word == "every"
        if index > 1 and "on" in clause.said.slots & seen and run[index - 1].said.clocks and not timed_later:
            return index - 1  # about Saturday | at 5pm today
        if clause.start > run[index - 1].end or opens_anew or clause.said.slots & (seen | {"delay"}):
            return index
        seen |= clause.said.slots
    return len(run)


def _is_set_for(start: int, message: Message) -> bool:
    earlier = set(message.words(start - 8, start))
    return signs.follows_ask(start, message) or bool(
        {"schedule", "set", "queue"} & earlier and "to" not in earlier
    )


def _is_anchored(run: Run, message: Message) -> bool:
    """Beside "remind me", or opening the request."""
    if _is_noise(run, message) or all(clause.said.past for clause in run):
        return False
    start = run[0].start
    return (
        signs.follows_ask(start, message)
        or message[start - 1].word == "me"
        or signs.opens_request(run, message)
    )


def _is_noise(run: Run, message: Message) -> bool:
    """What is more often not a time when it stands alone: "sat", "movie night", "1/2", "with dinner"."""
    first = message[run[0].start]
    if len(run) > 1 or run[0].end - run[0].start > 1:
        return all(clause.said.slots in ({"hint"}, {"thereafter"}) for clause in run)
    bare_part = first.word in DAY_PARTS and first.word not in ("noon", "midnight") and not first.plural
    doubtful = first.typed in DOUBTFUL or (first.kind is Kind.DATE and len(first.word) < 4)
    return message[run[0].start - 1].word != "me" and (
        bare_part or doubtful or run[0].said.slots in ({"hint"}, {"thereafter"})
    )


def _run_claim(run: Run, message: Message, others: list[Clause], anchored: bool) -> Claim:
    start, slots = run[0].start, {slot for clause in run for slot in clause.said.slots}
    stated = signs.is_stated(run, message)
    if _is_noise(run, message):
        return (
            Claim.TASK
            if slots <= {"parts", "hint", "thereafter"} or message[run[0].end].is_content
            else Claim.OPEN
        )
    if "past" in slots:
        return Claim.TASK if others else Claim.FIRM
    if stated and message.ask and start < message.ask.start:
        return _background_claim(slots, message, others)
    if signs.stands_apart(run, message) or (message.ask and start < message.ask.start and "repeats" in slots):
        return Claim.FIRM
    if stated and signs.follows_its_verb(start, message) and not _outlasts_its_verb(run, message, others):
        return Claim.TASK
    if not others:
        return Claim.TASK if _is_only_mentioned(run, message, slots) else Claim.FIRM
    if message[start - 1].word == "again" or ("repeats" in slots and start < others[0].start and not stated):
        return Claim.FIRM
    if anchored and _dates_the_task(run, message, others, slots):
        return Claim.OPEN
    if slots <= LIMITS:
        return _limit_claim(run, message, others)
    if anchored:
        return _tail_claim(run, message, others, slots)
    weak = stated or signs.is_bare_modifier(run, message) or signs.follows_event(start, message)
    return Claim.LIKELY if weak else Claim.FIRM


def _is_only_mentioned(run: Run, message: Message, slots: set[str]) -> bool:
    """The one time in a request is the schedule, unless it is asked about, told or booked."""
    start = run[0].start
    opening = message.opening(message.start_of(start))
    earlier = message.words(opening.at, start)
    if not message.ask and opening.sees(*NO_ERRANDS):
        return True
    if slots & {"repeats", "delay"}:
        return False
    if set(earlier) & ASKING_ABOUT and signs.is_stated(run, message):
        return True
    is_told = "me" not in earlier and {"saying", "i", "i'll", "i'm", "we"} & set(earlier[2:])
    is_listed = opening.sees("list|show|add|put") and signs.follows_event(start, message)
    return not message.ask and bool(is_told or is_listed or signs.is_arranged(start, message))


def _dates_the_task(run: Run, message: Message, others: list[Clause], slots: set[str]) -> bool:
    """In "every evening, look up the surf for the next 3 days" the days are hardly the schedule's."""
    start = run[0].start
    if message.ask or message[start - 1].word in OUTLOOKS or message[start].word in ("this", "next", "of"):
        return False
    if slots == {"repeats", "weekdays"}:
        return any(clause.said.stride == DAILY for clause in others)
    if slots == {"lasting", "consecutive"}:
        return signs.is_looked_up(start, message) and not any(clause.said.interval for clause in others)
    return slots <= {"months", "seasons", "during"}


def _outlasts_its_verb(run: Run, message: Message, others: list[Clause]) -> bool:
    """What is the schedule even straight after a verb: "check that the site is up every hour"."""
    said, start = run[0].said, run[0].start
    if said.delay or said.interval or message[start].word in ("every", *FREQUENCIES):
        return True
    return not others and (
        message[start - 1].word == "up" or (message[start - 1].word == "due" and said.repeats)
    )


def _background_claim(slots: set[str], message: Message, others: list[Clause]) -> Claim:
    """A time in what is told first. In "the bins go out every Tuesday, remind me at 7pm" it is wanted."""
    assert message.ask
    covered = {at for clause in others for at in range(clause.start, clause.end)}
    rest = [message[at] for at in range(message.ask.stop, len(message.tokens)) if at not in covered]
    has_own_task = any(token.is_content for token in rest)
    if "repeats" in slots and not has_own_task and all(not clause.said.on for clause in others):
        return Claim.LIKELY
    if not others and message[message.ask.stop].word == "then":
        return Claim.FIRM
    return Claim.OPEN if others else Claim.TASK


def _tail_claim(run: Run, message: Message, others: list[Clause], slots: set[str]) -> Claim:
    """A time inside the task's words, where the request has already given one."""
    start = run[0].start
    if "repeats" in slots:
        bare = signs.is_bare_modifier(run, message) or (message[start].plural and run[-1].end == start + 1)
        is_told = signs.is_stated(run, message) or signs.may_be_the_tasks(start, message)
        is_set_up = signs.follows_event(start, message) and not all(one.said.has_time for one in others)
        return Claim.OPEN if bare or is_told or is_set_up else Claim.LIKELY
    if signs.is_stated(run, message) or signs.follows_event(start, message):
        return Claim.TASK
    # In "each morning, list my meetings today", today moves with each firing.
    deictic = slots & {"on", "during"} and message[start].word not in signs.LEADERS - {"for"}
    if deictic and not message.ask and any(clause.said.repeats for clause in others):
        return Claim.TASK
    has_purpose = "for" in message.words(start - 4, start) and "on" in slots
    # With no "at" or "on", it may end a name: "John 3:16", "Taco Tuesday".
    is_lone = run[-1].end == start + 1 and message[start - 1].is_content
    ends_a_name = is_lone and (message[start].kind is Kind.CLOCK or message[start].word in WEEKDAY_NUMBERS)
    doubtful = (
        has_purpose
        or ends_a_name
        or signs.is_bare_modifier(run, message)
        or signs.lacks_a_link(start, message)
    )
    return Claim.OPEN if doubtful or signs.may_be_the_tasks(start, message) else Claim.LIKELY


def _limit_claim(run: Run, message: Message, others: list[Clause]) -> Claim:
    said, start = run[0].said, run[0].start
    if said.zone:
        return Claim.OPEN
    if not any(clause.said.repeats for clause in others) or (
        said.lasting and message[start - 1].word in OUTLOOKS
    ):
        return Claim.TASK
    if message[start].word == "from" and said.start:
        dated = len(run) > 1 or (said.start.days and said.start.days.month)
        return Claim.FIRM if dated else Claim.TASK if message[start - 1].word.endswith("s") else Claim.OPEN
    if said.lasting or (said.until and not said.until.days):
        return Claim.LIKELY
    counts_the_task = said.total and len(run) == 1 and run[0].end - start < 3
    return Claim.OPEN if counts_the_task or signs.follows_its_verb(start, message) else Claim.FIRM
