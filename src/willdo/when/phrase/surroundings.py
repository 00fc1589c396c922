"""What the words around a time say about it. `ownership` weighs these signs."""

from willdo.when.phrase.intent import is_statement
from willdo.when.phrase.message import BREAKS, SENTENCE_ENDS, Message
from willdo.when.phrase.runs import Clause, Run
from willdo.when.phrase.said import LIMITS
from willdo.when.phrase.vocabulary import DETERMINERS, FILLERS, words

LEADERS = words("at on in every from until starting for except between during through after around but")
CONJUNCTIONS = words("""
    that because cause cos coz cuz since as if whether which who what what's whose where when how why while
    saying says so unless
""")
STATE_VERBS = words("""
    is are was were i'm we're it's he's she's they're that's there's isn't has had will i'll we'll starts
    begins ends closes shuts opens expires leaves departs arrives lands renews expire finishes comes goes runs
    happens kicks due went forgot missed did said told arriving leaving coming flying
""")
PRONOUNS = words("i we he she they")
EVENTS = words("""
    meeting meetings appointment appt flight train party wedding interview exam test trip demo presentation
    deadline game match concert show class lesson dinner lunch reservation booking table conference webinar
    session visit birthday event launch release delivery review call standup talk cleaner cleaning
    haircut checkup viewing practice
""")
ARRANGING = words("book reserve reschedule postpone rsvp arrange invite rebook")
BOOKABLE = words("flight flights hotel hotels table train trains ticket tickets room sitter babysitter")
ABOUT_AN_EVENT = words("confirm cancel plan organise organize move skip")
PASSING_ON = words("tell ask remind invite get text")
LOOKING_UP = words("find look search check list show")
BEFORE_A_NOUN = DETERMINERS | {"about", "for", "library"}
PASSING = words("again please for me up in , : ( - ) about this that it set of")
AFTERTHOUGHT = FILLERS - {"and"} | words("do make it that this say maybe ideally preferably again like let's")


def describes_a_noun(clause: Clause, message: Message) -> bool:
    """The Friday report, my 3pm, a good morning."""
    before, first, after = message[clause.start - 1], message[clause.start], message[clause.end]
    if (
        first.word in LEADERS
        or clause.said.slots & LIMITS
        or (message.ask and message.ask.start == clause.end)
    ):
        return False
    possessive = before.word.endswith("'s") and before.word not in STATE_VERBS | CONJUNCTIONS | {"let's"}
    if before.word in DETERMINERS - {"that", "this", "her"} or before.word in ("good", "happy") or possessive:
        return first.word not in ("today", "tomorrow", "tonight", "this", "next") or before.word == "the"
    return clause.said.needs_month and first.word == "the" and after.is_content


def is_bare_modifier(run: Run, message: Message) -> bool:
    """No preposition before it and a noun after it, as in "prep Friday slides"."""
    return (
        all(message[clause.start].word not in LEADERS for clause in run) and message[run[-1].end].is_content
    )


def follows_ask(at: int, message: Message) -> bool:
    ask = message.ask
    return bool(ask and ask.stop <= at and set(message.words(ask.stop, at)) <= PASSING)


def opens_request(run: Run, message: Message) -> bool:
    """First in its sentence, or just before "remind me"; and not the subject of a statement."""
    start, ask = run[0].start, message.ask
    following = message.opening(run[-1].end)
    if following.peek().word in STATE_VERBS or (is_statement(following) and ask):
        return False
    following.take("can|could|would|will you please?")
    if ask and following.at == ask.start:
        return (
            not is_stated(run, message)
            and message[message.start_of(ask.start, SENTENCE_ENDS)].start <= message[start].start
        )
    return message.opening(message.start_of(start, SENTENCE_ENDS)).at >= start and not (
        ask and ask.start < start
    )


def stands_apart(run: Run, message: Message) -> bool:
    """After a comma or an "and", a time is an afterthought about the schedule."""
    at = run[0].start - 1
    while message[at].word in AFTERTHOUGHT:
        at -= 1
    following = message.cursor(run[-1].end)
    told = following.peek().word in STATE_VERBS or is_statement(following)
    return message[at].word in BREAKS | {"and", "or", "but"} and not told


def is_stated(run: Run, message: Message) -> bool:
    """Whether a run is inside a statement or a subordinate clause."""
    start = run[0].start
    begin = message.start_of(start)
    in_ask = bool(message.ask and begin <= message.ask.stop <= start)
    if message.ask and in_ask:
        begin = message.ask.stop
    opening = message.opening(begin)
    earlier = message.words(opening.at, start)
    if earlier[-2:] in (["do", "that"], ["about", "that"], ["of", "that"]) or opening.sees("would|is it"):
        return False
    if set(earlier) & (CONJUNCTIONS | STATE_VERBS) or (in_ask and set(earlier[2:]) & PRONOUNS):
        return True
    following = message.cursor(run[-1].end)
    told = is_statement(following) and bool(message.ask and message.start_of(message.ask.start) > start)
    is_subject = not earlier and (following.peek().word in STATE_VERBS or told)
    return not in_ask and (is_subject or (opening.at < start and is_statement(opening)))


def lacks_a_link(start: int, message: Message) -> bool:
    """With no "to" or "about", what follows "remind me" may be a statement: "remind me bids close at 5"."""
    ask = message.ask
    linked = (
        not ask or ask.stop > start or {"to", "about", "of", "for", ":"} & set(message.words(ask.stop, start))
    )
    return not linked


def follows_its_verb(start: int, message: Message) -> bool:
    """The shop shuts at 5; what's on tomorrow."""
    before = message[start - 1].word
    verb = message[start - 2].word if before in ("on", "not", "out", "off", "up") else before
    return verb in STATE_VERBS or verb == "what's"


def follows_event(start: int, message: Message) -> bool:
    """The meeting at 3; book a table at 8."""
    task = _task_before(start, message)
    named = _ends_in_event(task) and set(task[-5:]) & (DETERMINERS | {"about", "for"})
    return bool(named) or is_arranged(start, message)


def may_be_the_tasks(start: int, message: Message) -> bool:
    """Weaker signs: "confirm lunch on Tuesday"; "tell Ben to come at 6"."""
    task = _task_before(start, message)
    passed_on = any(word in PASSING_ON and "to" in task[at + 2 : at + 5] for at, word in enumerate(task))
    return passed_on or bool(set(task[-4:]) & ABOUT_AN_EVENT and _ends_in_event(task))


def is_arranged(start: int, message: Message) -> bool:
    """Book a table at 8; find me a flight on Friday. But not "about book club at 8"."""
    task = _task_before(start, message)[-8:]
    verbs = {word for before, word in zip(["", *task], task, strict=False) if before not in BEFORE_A_NOUN}
    return bool(verbs & ARRANGING or ("find" in verbs and set(task) & BOOKABLE))


def is_looked_up(start: int, message: Message) -> bool:
    """What is searched for has dates of its own: "look up the surf for the next 3 days"."""
    return bool(LOOKING_UP & set(message.words(message.start_of(start), start)))


def _task_before(start: int, message: Message) -> list[str]:
    return message.words(message.ask.stop if message.ask and message.ask.stop <= start else 0, start)


def _ends_in_event(task: list[str]) -> bool:
    return bool(set(task[-3:-2] if task[-2:-1] == ["with"] else task[-1:]) & EVENTS)
