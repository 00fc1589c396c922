"""Whose a time is: the schedule's, or the task's ("the Friday report", "that the shop shuts at 5")."""

from dataclasses import dataclass, field
from enum import Enum, auto

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.intent import SENTENCE_ENDS, Ask, is_statement, opening
from willdo.when.phrase.runs import Clause, Run, gather
from willdo.when.phrase.said import LIMITS
from willdo.when.phrase.tokens import NOTHING, Kind, Token
from willdo.when.phrase.vocabulary import DAY_PARTS, DETERMINERS, DOUBTFUL, FILLERS, FREQUENCIES, words

LEADERS = words("at on in every from until starting for except between during through after around but")
TASK_PREPOSITIONS = words("for about of to since by before after than re regarding due dated called named")
CONJUNCTIONS = words("""
    that because cause cos coz cuz since as if whether which who what what's whose where when how why while
    saying says so unless
""")
STATE_VERBS = words("""
    is are was were be am i'm we're it's he's she's they're that's there's isn't has had will i'll we'll
    starts begins ends closes shuts opens expires leaves departs arrives lands renews finishes comes goes runs
    happens kicks due went forgot missed did said told arriving leaving coming flying
""")
EVENTS = words("""
    meeting meetings appointment appt flight train party wedding interview exam test trip demo presentation
    deadline game match concert show class lesson dinner lunch reservation booking table conference webinar
    session visit birthday event launch release delivery review call standup talk
""")
ARRANGING = words("book reserve reschedule move postpone rsvp confirm arrange invite rebook")
OUTLOOKS = words("""
    forecast weather calendar agenda plan plans schedule events meetings meals menu outlook deadlines due
    appointments tasks priorities goals bookings shifts rota groceries
""")
BREAKS = SENTENCE_ENDS | words(", - : (")


class Claim(Enum):
    ANCHORED = auto()  # beside "remind me", or opening the request
    FIRM = auto()  # must fit with the rest
    LIKELY = auto()  # the schedule's if it fits, else the task's
    OPEN = auto()  # could be either, so it must not matter which
    TASK = auto()


@dataclass
class Claims:
    runs: dict[Claim, list[Run]] = field(default_factory=lambda: {claim: [] for claim in Claim})

    def clauses(self, *claims: Claim) -> list[Clause]:
        return [clause for claim in claims for run in self.runs[claim] for clause in run]


def sort_clauses(clauses: list[Clause], tokens: list[Token], ask: Ask | None) -> Claims:
    claims = Claims()
    free = []
    for clause in clauses:
        if _describes_a_noun(clause, tokens):
            claims.runs[_adjective_claim(clause, tokens)].append([clause])
        else:
            free.append(clause)
    runs = []
    for run in gather(free, tokens):
        owned = _owned_prefix(run, tokens, ask)
        claims.runs[Claim.TASK] += [run[:owned]] if owned else []
        runs += [run[owned:]] if run[owned:] else []
    anchors = [run for run in runs if _is_anchored(run, tokens, ask)]
    for run in runs:
        others = [other for other in runs if other is not run]
        claim = Claim.ANCHORED if run in anchors else _claim(run, tokens, ask, anchors, others)
        claims.runs[claim].append(run)
    return claims


def _at(tokens: list[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else NOTHING


def _describes_a_noun(clause: Clause, tokens: list[Token]) -> bool:
    before, first, after = _at(tokens, clause.start - 1), tokens[clause.start], _at(tokens, clause.end)
    if first.word in LEADERS or not clause.said.slots or clause.said.slots & LIMITS:
        return False
    if after.word in ("timer", "alarm", "reminder") or clause.said.lead:
        return False
    if before.word in DETERMINERS - {"that"} or before.word in ("good", "happy") or _is_possessive(before):
        return True
    return (
        clause.said.needs_month
        and after.is_plain_word
        and first.word == "the"
        and after.word not in ("to", "at")
    )


def _is_possessive(token: Token) -> bool:
    return token.word.endswith("'s") and token.word not in STATE_VERBS | CONJUNCTIONS | {"let's"}


def _adjective_claim(clause: Clause, tokens: list[Token]) -> Claim:
    """ "A daily summary" asks for a repeat; "the weekly report" only names the report."""
    asks = tokens[clause.start].word in FREQUENCIES and tokens[clause.start - 1].word in ("a", "an")
    return Claim.LIKELY if asks else Claim.TASK


def _owned_prefix(run: Run, tokens: list[Token], ask: Ask | None) -> int:
    """How many of the run's clauses belong to a preposition of the task, as in "tickets for Friday at 8"."""
    start = run[0].start
    before, first = _at(tokens, start - 1), tokens[start]
    if before.word == "for" and (_follows_ask(start - 1, tokens, ask) or _is_scheduled_for(tokens, start)):
        return 0
    if any(clause.said.lead for clause in run) or first.word == "every" or run[0].said.cron:
        return 0
    owned = before.word in TASK_PREPOSITIONS and (first.word not in LEADERS or before.word == "due")
    owned |= (
        first.word in ("of", "for")
        and bool(run[0].said.during)
        and not _follows_ask(start, tokens, ask)
        and before.word in OUTLOOKS
    )
    if not owned:
        return 0
    seen: set[str] = set()
    for index, clause in enumerate(run):
        apart = index and (clause.start > run[index - 1].end or tokens[clause.start].word == "every")
        if apart or seen & clause.said.slots or (index and (clause.said.repeats or clause.said.delay)):
            return index
        seen |= clause.said.slots
    return len(run)


def _is_scheduled_for(tokens: list[Token], start: int) -> bool:
    earlier = [token.word for token in tokens[max(start - 7, 0) : start]]
    return bool({"schedule", "set", "queue"} & set(earlier)) and "to" not in earlier


def _follows_ask(at: int, tokens: list[Token], ask: Ask | None) -> bool:
    passing = words("again please for me up , : ( - sometime about this that it set")
    return bool(ask and ask.end <= at and all(token.word in passing for token in tokens[ask.end : at]))


def _is_anchored(run: Run, tokens: list[Token], ask: Ask | None) -> bool:
    start, end = run[0].start, run[-1].end
    if _is_noise(run, tokens) or all(clause.said.past for clause in run):
        return False
    if _follows_ask(start, tokens, ask) or [t.word for t in tokens[max(start - 2, 0) : start]][1:] == ["me"]:
        return True
    following = opening(tokens, end)
    if following.peek().word in STATE_VERBS or is_statement(following):
        return False
    sentence_start = max((at + 1 for at in range(start) if tokens[at].word in SENTENCE_ENDS), default=0)
    following.take("can|could|would|will you please?")
    leads_ask = bool(ask and following.at == ask.start and not _is_stated(start, tokens, None))
    return leads_ask or (opening(tokens, sentence_start).at >= start and not (ask and ask.start < start))


def _is_noise(run: Run, tokens: list[Token]) -> bool:
    """A lone word that is more often not a time: "sat", "movie night", "call twice", "my time"."""
    if len(run) > 1:
        return False
    [clause] = run
    first = tokens[clause.start]
    lone = clause.end - clause.start == 1
    if lone and first.word in DAY_PARTS and first.word not in ("noon", "midnight") and not first.plural:
        return True
    after_ask = _at(tokens, clause.start - 1).word == "me"
    return (lone and first.typed in DOUBTFUL and not after_ask) or (
        lone and first.kind is Kind.DATE and len(first.word) < 5
    )


def _claim(run: Run, tokens: list[Token], ask: Ask | None, anchors: list[Run], others: list[Run]) -> Claim:
    start = run[0].start
    slots = {slot for clause in run for slot in clause.said.slots}
    if _is_noise(run, tokens):
        return Claim.TASK if run[0].said.parts else Claim.OPEN
    if "past" in slots:
        return Claim.TASK if others else Claim.FIRM
    if ask and start < ask.start and _is_stated(start, tokens, None):
        return Claim.OPEN if others else _sole_background(run, tokens, ask)
    if _stands_apart(run, tokens):
        return Claim.FIRM
    repeats = any(clause.said.repeats for other in others for clause in other)
    stated = _is_stated(start, tokens, ask)
    if stated and _follows_its_verb(start, tokens) and "repeats" not in slots:
        return Claim.TASK
    if not others:
        return Claim.FIRM
    if slots & LIMITS and slots <= LIMITS | {"past"}:
        return _limit_claim(run, tokens, repeats, stated)
    if not anchors:
        bare = len(run) == 1 and tokens[start].word not in LEADERS and _at(tokens, run[0].end).is_plain_word
        return Claim.LIKELY if bare or stated or _follows_event(start, tokens, ask) else Claim.FIRM
    if "repeats" in slots:
        return (
            Claim.OPEN
            if stated or (tokens[start].word in FREQUENCIES and _at(tokens, run[0].end).is_plain_word)
            else Claim.LIKELY
        )
    if (
        stated
        or _follows_event(start, tokens, ask)
        or (repeats and not ask and slots & {"on", "during"} and tokens[start].word not in LEADERS)
    ):
        return Claim.TASK
    has_purpose = any(token.word == "for" for token in tokens[max(start - 4, 0) : start])
    return Claim.OPEN if has_purpose and "on" in slots else Claim.LIKELY


def _limit_claim(run: Run, tokens: list[Token], repeats: bool, stated: bool) -> Claim:
    said, first, before = run[0].said, tokens[run[0].start], _at(tokens, run[0].start - 1)
    if said.zone:
        return Claim.OPEN
    if not repeats or (said.lasting and before.word in OUTLOOKS):
        return Claim.TASK
    if first.word == "from" and said.start:
        days = said.start.days
        return (
            Claim.FIRM
            if days and (days.month or len(run) > 1)
            else Claim.OPEN
            if before.word[-1:] != "s"
            else Claim.TASK
        )
    if (said.lasting and said.lasting.unit.seconds) or (said.until and not said.until.days):
        return Claim.LIKELY
    return Claim.OPEN if stated and _follows_its_verb(run[0].start, tokens) else Claim.FIRM


def _sole_background(run: Run, tokens: list[Token], ask: Ask) -> Claim:
    """In "the bins go out every Tuesday, remind me", the only time given is the one that is wanted."""
    then = any(token.word == "then" for token in tokens[ask.end : ask.end + 3])
    return Claim.FIRM if then or any(clause.said.repeats for clause in run) else Claim.TASK


def _stands_apart(run: Run, tokens: list[Token]) -> bool:
    """After a comma or an "and", a time is an afterthought about the schedule."""
    at = run[0].start - 1
    while _at(tokens, at).word in (
        FILLERS | words("do make it that this say maybe ideally preferably again")
    ) - {"and"}:
        at -= 1
    after = _at(tokens, run[-1].end)
    told = after.word in STATE_VERBS or is_statement(Cursor(tokens, at=run[-1].end))
    return _at(tokens, at).word in BREAKS | {"and", "or", "but"} and not told


def _is_stated(start: int, tokens: list[Token], ask: Ask | None) -> bool:
    """Whether the place is inside a statement or a subordinate clause."""
    floor = ask.end if ask and ask.end <= start else 0
    begin = max((at + 1 for at in range(floor, start) if tokens[at].word in BREAKS), default=floor)
    earlier = [token.word for token in tokens[begin:start]]
    if "be" in earlier and not set(earlier) & CONJUNCTIONS:
        return False
    if earlier[-1:] == ["that"] or earlier[:1] == ["so"]:
        earlier = earlier[1:-1]
    following = Cursor(tokens, at=start)
    told = begin != floor or not floor
    subject_first = not earlier and told and any(following.peek(n).word in STATE_VERBS for n in range(1, 4))
    return (
        bool(set(earlier) & (CONJUNCTIONS | STATE_VERBS))
        or subject_first
        or (told and is_statement(opening(tokens, begin)))
    )


def _follows_its_verb(start: int, tokens: list[Token]) -> bool:
    before = _at(tokens, start - 1).word
    return before in STATE_VERBS or (
        before in ("on", "not") and _at(tokens, start - 2).word in STATE_VERBS | {"what's"}
    )


def _follows_event(start: int, tokens: list[Token], ask: Ask | None) -> bool:
    task = [token.word for token in tokens[ask.end if ask and ask.end <= start else 0 : start]]
    near = task[-3:] if "with" in task[-2:-1] else task[-1:]
    return bool(set(near) & EVENTS and set(task) & (DETERMINERS | {"about", "for"})) or bool(
        set(task) & ARRANGING
    )
