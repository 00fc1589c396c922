"""Which words about time are the schedule, and which are the task's own.

The schedule is what leads the request: the words beside "remind me", or else at the very start. Any other
time must be inside the task by the sentence's structure, or be unable to change the schedule. Otherwise the
reading is unsure. No noun of the task takes any part in this.
"""

from willdo.when.parts import Unit
from willdo.when.phrase.grammar import ADVERBS
from willdo.when.phrase.message import SplitMessage
from willdo.when.phrase.patterns import words
from willdo.when.phrase.stretches import Stretch, merged, timing_of
from willdo.when.phrase.timing import LIMITS, TWO_SCHEDULES, Length, Slot, Timing, Unsure
from willdo.when.phrase.word_classes import (
    ASKING_NOUNS,
    ASKING_VERBS,
    BREAKS,
    CLOSED_CLASS,
    COPULAS,
    COURTESIES,
    DETERMINERS,
    ENDS,
    FRAME,
    LINKS,
    OWNING,
    PARTS,
    PLACING,
    SENTENCE_ENDS,
    SUBJECTS,
    WANTING,
    is_about_time,
)

ADDING = words("and then again or also")


def choose_schedule(message: SplitMessage, runs: list[Stretch]) -> Timing:
    leading = _leading(message, runs)
    others = [run for run in runs if run not in leading]
    only_limits = all(clause.said <= LIMITS | {"period"} for run in leading for clause in run.clauses)
    if only_limits and others:
        return _without_lead(message, runs, leading)
    timing = timing_of(message, *leading)
    for run in others:
        if run.start < leading[0].start:
            _check_earlier(message, timing, run)
        else:
            timing = _with_later(message, timing, run)
    return timing


def _leading(message: SplitMessage, runs: list[Stretch]) -> list[Stretch]:
    """The runs that nothing but courtesies parts from "remind me", or else from the start."""
    framing = {at for at, word in enumerate(message.words) if word in FRAME - SENTENCE_ENDS}
    framing |= {at for run in runs for at in range(run.start, run.end)}
    if (ask := message.ask) is not None:
        first, last = ask, ask + 1
        wanting = WANTING if message[ask] in ASKING_NOUNS else words("i need want to be you")
        while first and (first - 1 in framing or message[first - 1] in wanting):
            first -= 1
        while last in framing or (
            message[last] in ("for", "in", "again", "?") and _goes_on(message, last, framing)
        ):
            last += 1
        # In "my flight is at 9, remind me at 6", the first time ends a phrase that is not the request's.
        begins = first if message[first - 1] in SENTENCE_ENDS | {""} else message.end_of(first)
        if beside := [run for run in runs if begins <= run.start < ask or ask < run.start < last]:
            return beside
    end = next(
        (at for at, word in enumerate(message.words) if at not in framing and word not in FRAME), len(message)
    )
    return [run for run in runs if run.start < end and message[run.end] not in COPULAS]


def _goes_on(message: SplitMessage, at: int, framing: set[int]) -> bool:
    return message[at + 1] == "for" if message[at] == "in" else at + 1 in framing


def _check_earlier(message: SplitMessage, timing: Timing, run: Stretch) -> None:
    """A time before the request may be the one that is meant: "Friday is bin day, remind me at 9"."""
    added = merged(message, run.clauses)
    both = added and timing.joined(added)
    rest_of_sentence = message.words[run.end : message.end_of(run.end, SENTENCE_ENDS)]
    opens = message.opening(message.start_of(run.start, SENTENCE_ENDS)) == run.start
    is_told = (SUBJECTS | COPULAS) & set(rest_of_sentence)
    if opens and added and (added.start or (added.recurs and not is_told)):
        raise _whose(message, run, timing, both or added)
    lacks_day = Slot.DAY in timing.open_slots and timing.unit is not Unit.DAY and not timing.is_interval
    if added and lacks_day and (added.days or added.recurs or added.period):
        raise _whose(message, run, timing, timing.joined(added.but(times=())) or added)


def _with_later(message: SplitMessage, timing: Timing, run: Stretch) -> Timing:
    added = merged(message, run.clauses)
    both = added and timing.joined(added)
    if _comes_on_top(message, run):
        if both and added and added.said <= LIMITS and message[run.end] in ENDS:
            return both
        raise Unsure(f'"{message.written(run.start, run.end - 1)}" comes on top. {TWO_SCHEDULES}')
    if _is_set_apart(message, run):
        return timing_of(message, Stretch(min(timing.places), max(timing.places) + 1, (timing,)), run)
    if _is_inside_task(message, run, timing):
        return timing
    if not added:
        if timing.open_slots - {Slot.LIMIT}:
            raise _whose(message, run, timing)
        return timing
    if both and _completes(message, timing, added, run):
        # "Evening walk every day at 7" is at 19:00, and is still an evening walk.
        return (
            both.but(places=added.places)
            if message[min(timing.places)] in PARTS and _is_weak(message, timing)
            else both
        )
    if (
        _is_weak(message, timing)
        or _is_afterthought(message, timing, run)
        or _may_repeat(message, timing, added, run)
    ):
        raise _whose(message, run, timing, both or added)
    if both and _could_change(timing, added):
        raise _whose(message, run, timing, both)
    return timing


def _comes_on_top(message: SplitMessage, run: Stretch) -> bool:
    before = run.start - 1 - (message[run.start - 1] == "the")
    asks_again = any(message[at] in ASKING_VERBS and at != message.ask for at in (run.start - 1, run.end))
    return (message[before] in ADDING or asks_again) and not message.is_subordinate(run.start)


def _is_weak(message: SplitMessage, timing: Timing) -> bool:
    """A bare word at the start may describe the task, as in "Friday report every Monday"."""
    return message.ask is None and len(timing.places) == 1 and not message.ends_phrase(max(timing.places) + 1)


def _completes(message: SplitMessage, timing: Timing, added: Timing, run: Stretch) -> bool:
    """Hours need an interval. In "tomorrow dentist 3pm", the task is too bare to have a time of its own."""
    if message[run.end] not in FRAME | {""}:
        return False
    if timing.window and not timing.is_interval:
        return added.is_interval
    task = message.words[max(timing.places) + 1 : run.start]
    is_bare = len(task) <= 3 and not (CLOSED_CLASS - {":"} | {"me"}) & set(task)
    adds_time = timing.recurs and added.said == {"times"}
    return message.ask is None and message.is_english and is_bare and (adds_time or _is_weak(message, timing))


def _is_afterthought(message: SplitMessage, timing: Timing, run: Stretch) -> bool:
    """It comes hard on the schedule's heels, or in a later phrase that has no subject of its own."""
    between = message.words[max(timing.places) + 1 : run.start]
    is_close = 0 < len(between) < 3 and not (LINKS | ASKING_VERBS) & set(between) and message[run.end] == ","
    phrase = message.words[message.start_of(run.start) : run.start]
    is_later_phrase = bool(BREAKS & set(between[2:])) and not (SUBJECTS | COPULAS | LINKS) & set(phrase)
    return is_close or is_later_phrase


def _may_repeat(message: SplitMessage, timing: Timing, added: Timing, run: Stretch) -> bool:
    """A repeat is the task's after a second verb or a new thing: "to set up a backup every night"."""
    if timing.recurs:
        return added.per > max(len(timing.times), 1) and added.unit is timing.unit
    if not added.recurs or timing.delay:
        return False
    same_days = added.days and timing.days and added.days[0].weekdays == timing.days[0].weekdays
    task = message.words[max(timing.places) + 2 : run.start]
    is_soon = bool(timing.days) and timing.days[0].within is Unit.DAY
    return bool(same_days) or (
        is_soon and not (words("to a an about") | SUBJECTS | COPULAS) & set(task) and message[run.end] in ENDS
    )


def _could_change(timing: Timing, added: Timing) -> bool:
    """Whether a run in the task would make sense as a part of the schedule."""
    slots = timing.open_slots
    if added.said <= LIMITS | {"zone"}:
        if added.length and not timing.is_interval and _is_over_at_once(timing, added.length):
            return False
        return Slot.LIMIT in slots or (Slot.DAY in slots and bool(added.length or added.until))
    if added.recurs and not timing.recurs:
        day = timing.days[0] if timing.days else None
        natural = day and (Unit.YEAR if day.month else Unit.MONTH if day.day or day.nth else Unit.WEEK)
        return Slot.REPEAT in slots and (not natural or added.unit in (natural, None))
    if (
        timing.recurs
        and not timing.is_interval
        and added.said == {"days"}
        and added.days[0].within is Unit.DAY
    ):
        return bool(added.days[0].shift)
    if added.window or added.minutes:
        return timing.is_interval
    if added.times and not added.days:
        return Slot.CLOCK in slots or (timing.has_hour and not added.has_hour)
    if added.period:
        return Slot.DAY in slots or not timing.recurs
    if added.is_interval:
        return not timing.has_hour
    is_open = Slot.DAY in slots or (
        Slot.REPEAT in slots and not (timing.recurs and added.days and not added.unit)
    )
    return bool(added.days or added.months or added.weeks) and is_open


def _is_over_at_once(timing: Timing, length: Length) -> bool:
    """As a limit it would leave no repeat, as in "every Sunday plan meals for the next 7 days"."""
    days = {Unit.DAY: 1, Unit.WEEK: 7}.get(length.unit, 31) * length.amount
    is_weekly = timing.recurs and [len(day.weekdays) for day in timing.days] == [1]
    return bool(length.unit.seconds) or days <= (7 if is_weekly else 1)


def _without_lead(message: SplitMessage, runs: list[Stretch], limits: list[Stretch]) -> Timing:
    """`limits` lead the request but cannot be all of its schedule, as "starting in May" cannot."""
    runs = [run if run in limits else _without_duration(run) for run in runs]
    free = [run for run in runs if run in limits or not _is_inside_task(message, run, None)]
    if free == limits:
        free = [*limits, _last_resort(message, runs[-1])]
    timing = timing_of(message, *free)
    for run in free:
        if run not in limits and _may_end_the_task(message, run, timing):
            rest = tuple(clause for one in free for clause in one.clauses if clause is not run.clauses[0])
            raise _whose(message, run, timing, *filter(None, [merged(message, rest) if rest else None]))
    if (
        len(free) > 1
        and not _is_set_apart(message, free[-1])
        and not _belong_together(message, timing, *free[:2])
    ):
        raise _whose(message, free[-1], timing, timing_of(message, free[0]))
    for run in runs:
        if run not in free:
            timing = _with_described(message, timing, run)
    return timing


def _last_resort(message: SplitMessage, run: Stretch) -> Stretch:
    """ "Check if the site is up every hour" has nothing else that could be its schedule."""
    timing, before = timing_of(message, run), message[run.start - 1]
    ends = message[run.end] in FRAME | {""} and before not in OWNING | DETERMINERS
    is_booked = before == "for" and message[message.opening(0)] == "schedule"
    is_reported = bool(
        {"that", *SUBJECTS - {"it", "there"}} & set(message.words[message.start_of(run.start) : run.start])
    )
    if (
        timing.cron
        or timing.rrule
        or is_booked
        or (ends and (timing.recurs or timing.delay) and not is_reported)
    ):
        return run
    raise _whose(message, run, timing)


def _may_end_the_task(message: SplitMessage, run: Stretch, timing: Timing) -> bool:
    """As in "list bills due until Friday every day", or in "watch Saturday Night Live"."""
    if _is_set_apart(message, run):
        return False
    goes_on = message.is_english and not message.ends_phrase(run.end)
    names_thing = goes_on and (run.is_one_word or (message[run.end - 1].isdigit() and not timing.recurs))
    first = run.clauses[0]
    return first.said <= LIMITS or (first.said == {"period"} and timing.recurs) or names_thing


def _belong_together(message: SplitMessage, timing: Timing, one: Stretch, other: Stretch) -> bool:
    between = message.words[one.end : other.start]
    if not message.is_english:
        return message[other.start] in PLACING and len(between) <= 3
    return timing.recurs or (len(between) <= 3 and "to" not in between)


def _with_described(message: SplitMessage, timing: Timing, run: Stretch) -> Timing:
    """With no "remind me" before it, "my Friday routine" or "a daily check" may say when, too."""
    both = timing.joined(run.clauses[0].but(places=frozenset()))
    if both and _is_also_a_word(message, run) and Slot.DAY in timing.open_slots and not timing.recurs:
        raise _whose(message, run, timing, both)
    if not both or timing.recurs or (message.ask is not None and message.ask < run.start):
        return timing
    is_new = message[run.start] in ADVERBS and message[run.start - 1] not in DETERMINERS - {"a", "an"}
    if is_new and message[run.start - 1] == "a" and not timing.days:
        return both
    is_heading = message[message.opening(0)] in DETERMINERS and message.end_of(run.end) < min(timing.places)
    if (is_new and Slot.REPEAT in timing.open_slots) or (is_heading and both != timing):
        raise _whose(message, run, timing, both)
    return timing


def _without_duration(run: Stretch) -> Stretch:
    """In "stretch for 10 minutes every day", the minutes are the task's."""
    first, *rest = run.clauses
    is_short = (first.length and first.length.unit.seconds) or (
        first.needs_company and (first.delay or first.days)
    )
    if rest and is_short and not (first.length and any(clause.is_interval for clause in rest)):
        return Stretch(min(rest[0].places), run.end, tuple(rest))
    return run


def _is_set_apart(message: SplitMessage, run: Stretch) -> bool:
    before = run.start - 1 - (message[run.start - 1] in ("just", "please", "but"))
    return message[before] in BREAKS and message[run.end] in ENDS | COURTESIES


def _is_inside_task(message: SplitMessage, run: Stretch, lead: Timing | None) -> bool:
    first, before = message[run.start], message[run.start - 1]
    if _is_set_apart(message, run):
        return False
    if message.is_subordinate(run.start):
        return not (lead and lead.recurs and run.clauses[0].said & {"excepted", "start", "count"})
    if first in PLACING - {"this", "next", "last"}:
        is_address = run.end - run.start == 2 and message[run.end - 1].isdigit() and message.is_name(run.end)
        return bool(lead) and is_address
    before_noun, is_simple = not message.ends_phrase(run.end), len(run.clauses) == 1
    if first in DETERMINERS - {"this"} and before_noun and is_simple:
        return True
    # The order of words in other languages is only trusted once the request has a schedule.
    if not (message.is_english or lead):
        return False
    if _is_also_a_word(message, run):
        return True
    if before in OWNING and first not in DETERMINERS - {"the", "this"}:
        return True
    if _is_described(message, run.start) and (before_noun or (before in DETERMINERS and is_simple)):
        return True
    if not lead or not run.is_one_word or not (message.is_english or lead.times):
        return False
    ends_compound = first in PARTS and before not in CLOSED_CLASS and not is_about_time(before)
    return ends_compound or (before_noun and message.is_english and before != ",")


def _is_also_a_word(message: SplitMessage, run: Stretch) -> bool:
    """A weekday's abbreviation that goes with the next word, as in "buy sun cream"."""
    is_short = run.is_one_word and message.written(run.start, run.start).lower() in ("sun", "sat", "wed")
    return is_short and message[run.start - 1] not in DETERMINERS and not message.ends_phrase(run.end)


def _is_described(message: SplitMessage, at: int) -> bool:
    """It follows "the", "my" or a possessive, with at most one word between."""

    def owns(word: str) -> bool:
        return word in DETERMINERS - {"that", "this"} or word.endswith(("'s", "'"))

    is_between_nouns = message[at - 1] not in CLOSED_CLASS and message[at + 1] not in CLOSED_CLASS
    return owns(message[at - 1]) or (owns(message[at - 2]) and is_between_nouns)


def _whose(message: SplitMessage, run: Stretch, *readings: Timing) -> Unsure:
    quoted = message.written(run.start, run.end - 1)[:60]
    return Unsure(
        f'Is "{quoted}" part of the schedule, or of the task? If of the task, put it in quotes.', *readings
    )
