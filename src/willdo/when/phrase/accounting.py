"""A reading is sure only when every word that could be about time is accounted for."""

import re
from difflib import get_close_matches

from willdo.core.errors import InvalidInput
from willdo.when.parts import MONTHS, Unit
from willdo.when.phrase.clocks import check_half_of_day, on_24_hours, waking
from willdo.when.phrase.grammar import ADVERBS, INITIALS, LETTER_UNITS, UNITS, cities
from willdo.when.phrase.message import SplitMessage
from willdo.when.phrase.ownership import choose_schedule
from willdo.when.phrase.patterns import words
from willdo.when.phrase.stretches import Stretch, find_runs
from willdo.when.phrase.timing import TODAY, TWO_SCHEDULES, Clock, Slot, Timing, Unsure
from willdo.when.phrase.tokens import OTHER, OTHER_NUMBER
from willdo.when.phrase.word_classes import (
    ASKING_NOUNS,
    ASKING_VERBS,
    BREAKS,
    CLOCK_WORDS,
    CLOSED_CLASS,
    COPULAS,
    CORRECTIONS,
    DATE,
    DAY_WORDS,
    DETERMINERS,
    ENDS,
    FRAME,
    LINKS,
    PARTS,
    PLACING,
    QUALIFYING,
    QUESTIONS,
    REPEAT_WORDS,
    SENTENCE_ENDS,
    SUBJECTS,
    TIME_WORDS,
    WANTING,
    is_about_time,
)

MOST_TIME_WORDS = 100
WISHING = words("need want like love would get have please")
LOOKING_UP = words("find list show search summarise summarize")
_KANA = re.compile("[\u3040-\u30ff]")
_LONG_TIME_WORDS = sorted(DAY_WORDS | {*ADVERBS, "tonight", "everyday", "fortnight"})


def find_schedule(message: SplitMessage) -> Timing:
    if sum(is_about_time(word) or _is_initial(word) for word in message.words) > MOST_TIME_WORDS:
        raise Unsure(f"It has over {MOST_TIME_WORDS} numbers and words about time. Put the task in quotes.")
    if message.language == "zh" and _KANA.search(message.text):
        raise Unsure("It seems to be Japanese, which only a model can read.")
    runs = find_runs(message)
    if reason := message.why_not_a_request(runs[0].start if runs else len(message)):
        raise InvalidInput(reason)
    if not runs:
        raise _no_schedule(message)
    timing = choose_schedule(message, runs)
    if message.asking_word in ASKING_NOUNS and timing.length and timing.said == {"length"}:
        timing = Timing(timing.places, delay=timing.length.seconds)
    timing = waking(timing, message) if message.is_english else on_24_hours(timing)
    _check_edges(message, timing)
    if message.ask is None:
        _check_is_request(message, timing)
    else:
        _check_asking_words(message, timing, message.ask)
    _check_leftovers(message, timing, {at for run in runs for at in range(run.start, run.end)})
    check_half_of_day(timing, _own_times(message, timing, runs))
    return timing


def _no_schedule(message: SplitMessage) -> Exception:
    for at, word in enumerate(message.words):
        if word in TIME_WORDS - {"sometime", "whenever"} or (
            is_about_time(word) and message[at - 1] in PLACING
        ):
            return _unread(message, at)
    if not message.is_english or not message.text.isascii() or not CLOSED_CLASS & {*message.words} - FRAME:
        return Unsure("No time was found in it, in English, German, French, Spanish or Chinese.")
    return InvalidInput('It does not say when. Add a time, such as "tomorrow at 9" or "every Monday".')


def _unread(message: SplitMessage, at: int, *readings: Timing) -> Unsure:
    first = at - (message[at - 1] in PLACING or message[at - 1][:1].isdigit())
    last = min(message.end_of(at + 1), message.end_of(at + 1, LINKS | ASKING_VERBS), at + 3) - 1
    quoted = message.written(first, last)[:60]
    reason = f'"{quoted}" could be about time, and was not understood. Reword it, or put it in quotes.'
    return Unsure(reason, *readings)


def _own_times(message: SplitMessage, timing: Timing, runs: list[Stretch]) -> list[Clock]:
    """The times of day that the task names, unless it gives them another day."""
    clocks = [
        clock
        for run in runs
        if run.start not in timing.places and all(clause.days in ((), (TODAY,)) for clause in run.clauses)
        for clause in run.clauses
        for clock in filter(None, (*clause.times, clause.start_time))
    ]
    loose = (at for at, word in enumerate(message.words) if word in PARTS and at not in timing.places)
    other_days = DAY_WORDS - {"today"} | {"last"}
    return clocks + [Clock(part=message[at]) for at in loose if message[at - 1] not in other_days]


# The words that touch the schedule


def _check_edges(message: SplitMessage, timing: Timing) -> None:
    """A word that touches the schedule may qualify it in a way that the grammar lacks."""
    for at in sorted(timing.places):
        if at - 1 not in timing.places and _qualifies_from_before(message, at - 1, timing):
            raise _unread(message, at - 1)
        after = at + 1
        while after not in timing.places and message[after] in (",", "(", "-", ";", "just"):
            after += 1
        if after not in timing.places and _qualifies_from_after(message, after, timing):
            raise _unread(message, after, timing)


def _qualifies_from_before(message: SplitMessage, at: int, timing: Timing) -> bool:
    word, before = message[at], message[at - 1]
    if word == "in" and ":" in message[at + 1]:
        return True
    if word == "of":
        return is_about_time(before) and at - 1 not in timing.places
    # Straight after the verb, as in "check on Sam", the word is its object. Later on it may name a day.
    follows_verb = at - 2 == message.opening(0) or message[at - 3] in LINKS | FRAME
    is_named_day = (
        before == "on" and message.is_english and not (follows_verb or word in CLOSED_CLASS or timing.recurs)
    )
    return word in QUALIFYING or (Slot.DAY in timing.open_slots and (is_named_day or _is_initial(word)))


def _qualifies_from_after(message: SplitMessage, at: int, timing: Timing) -> bool:
    word, coming, slots = message[at], message.words[at + 1 : message.end_of(at)], timing.open_slots
    following, timed = message[at + 1], any(map(is_about_time, coming[:2]))
    ends_after_next = message[at + 2] in CLOSED_CLASS - COPULAS
    if word in QUALIFYING:
        return following != "to" and not (word == "when" and timing.has_hour)
    if word in CORRECTIONS | {"ish", "time"} or following in ("mean", "meant"):
        return True
    if word in ("at", "on", "in", "by"):
        is_place = word == "by" or (word != "on" and following in DETERMINERS)
        return timed or _is_initial(following) or (bool(slots & {Slot.CLOCK, Slot.DAY}) and not is_place)
    if word in ("and", "but", "then", "this", "that", "those", "a", "of") and is_about_time(following):
        return ends_after_next or (word == "and" and following in UNITS)
    if following == "time" and word not in LINKS | ASKING_VERBS | words("the a some is"):
        return message[at + 2] in CLOSED_CLASS | DAY_WORDS
    if is_about_time(word) and at - 1 in timing.places:
        return not (timing.has_hour and (word == "sometime" or _counts(message, at, timing)))
    if is_about_time(word):
        return following in CLOSED_CLASS | CLOCK_WORDS
    return (bool(timing.times) and _may_be_zone(message, at)) or (Slot.DAY in slots and _is_initial(word))


def _counts(message: SplitMessage, at: int, timing: Timing) -> bool:
    """A number after the time that can be neither its minutes nor a date, as in "daily 9pm 2 tablets"."""
    word, has_day = message[at], bool(timing.days) or timing.unit is Unit.DAY
    is_too_large = word == OTHER_NUMBER or re.fullmatch(r"[6-9]\d|[2-9]\d\d", word)
    is_after_time = word.isdecimal() and len(word) < 3 and message[at - 1] in ("am", "pm") and has_day
    return bool(is_too_large or is_after_time) and not message.ends_phrase(at + 1)


def _is_initial(word: str) -> bool:
    return word in INITIALS and word != "we"


def _may_be_zone(message: SplitMessage, at: int) -> bool:
    written = message.written(at, at) if at < len(message) else ""
    is_abbreviation = re.fullmatch(r"[A-Z]{1,3}[SD]?T|MSK|Z", written) and not message.text.isupper()
    names = {message[at], f"{message[at]}_{message[at + 1]}"}
    return bool(is_abbreviation) or (message.is_name(at) and bool(names & cities().keys()))


# The words that make the request


def _check_is_request(message: SplitMessage, timing: Timing) -> None:
    """With no "remind me", words that hold a time may only tell of it, or ask about it."""
    first, last = min(timing.places), max(timing.places)
    task = [at for at in range(len(message)) if at not in timing.places and message[at] not in FRAME]
    if not task:
        return
    is_bare = not any(message[at][0].isalpha() for at in timing.places) and not (timing.days and timing.times)
    if (
        is_bare
        and task[0] < first
        and not (
            (CLOSED_CLASS | {"call", "check", "send"}) & {message[at] for at in task} and task[-1] < first
        )
    ):
        raise _unread(message, first, timing)  # Digits alone may stand in a language that is not known.
    if not message.is_english:
        return
    # As in "every Wednesday, round about 6, check the order".
    aside = message.words[task[0] : message.end_of(task[0])]
    if (
        first < task[0]
        and len(aside) < 4
        and message[task[0] + len(aside)] == ","
        and any(map(is_about_time, aside))
    ):
        raise _unread(message, task[0], timing)
    sentence = message.words[message.opening(message.start_of(first, SENTENCE_ENDS)) : first]
    is_answer = task[0] < first and message[task[0]] in QUESTIONS and "?" in message.words[:first]
    if is_answer or (sentence and _only_tells(message, timing, sentence, last + 1)):
        raise Unsure('That tells of a time, and may not ask for a schedule. Begin with "remind me".', timing)


def _only_tells(message: SplitMessage, timing: Timing, before: list[str], end: int) -> bool:
    phrase = message.words[message.start_of(min(timing.places)) : min(timing.places)]
    is_wish = bool(WISHING & set(phrase[:3]) or WISHING & set(before[:3])) or "please" in message.words[end:]
    is_question = message[len(message) - 1] == "?" and "please" not in message.words
    has_subject = (SUBJECTS - {"it", "there"}) & set(phrase) or before[0] in DETERMINERS | SUBJECTS
    is_statement = has_subject or before[-1] in COPULAS - {"'s"} or before[0] in QUESTIONS
    is_for_a_day = LOOKING_UP & set(before[:1]) and timing.said == {"days"}
    is_for_a_list = message[end] in ("to", "in") and message[end + 1] == "my" and not timing.recurs
    return bool(((is_question or is_statement) and not is_wish) or is_for_a_day or is_for_a_list)


def _check_asking_words(message: SplitMessage, timing: Timing, ask: int) -> None:
    """The words around "remind me", up to where the task begins, must all have been read."""
    sentence = range(message.start_of(ask, SENTENCE_ENDS), message.end_of(ask, SENTENCE_ENDS))
    unread = [at for at in sentence if at not in timing.places and message[at] not in FRAME]
    opener = message[message.opening(sentence.start)]
    if (before := [at for at in unread if at < ask]) and message.is_english:
        said = {message[at] for at in before}
        opens_with_time = opener in (PLACING | QUALIFYING) - {"when"} or is_about_time(opener)
        if opens_with_time and not (said <= WANTING or SUBJECTS & said or message[ask - 1] == "and"):
            raise _unread(message, before[0], timing)
    after = [at for at in unread if at > ask]
    link = next((at for at in after if message[at] in LINKS - {"of", "for"}), None)
    gap = [at for at in after if link is None or at < link]
    if gap and message[gap[0]] not in LINKS and _may_say_when(message, timing, gap, link):
        raise _unread(message, gap[0], timing)


def _may_say_when(message: SplitMessage, timing: Timing, gap: list[int], link: int | None) -> bool:
    """`gap` is what stands unread between "remind me" and the word that links it to the task."""
    said = [message[at] for at in gap]
    if said in (["not"], ["again"]) or ((SUBJECTS | COPULAS) & set(said[:4]) and said[0] not in QUALIFYING):
        return False
    if message.is_english and said[0] in (PLACING | QUALIFYING) - {"when"}:
        return True
    if link is None:
        return message.is_english and any(map(is_about_time, said[:3])) and said[-1] in QUALIFYING
    is_within_schedule = gap[0] < max(timing.places) < link
    return (
        is_within_schedule
        or message[link - 1] == ","
        or any(map(is_about_time, said[: 3 if message.is_english else 1]))
    )


# The words that are left


def _check_leftovers(message: SplitMessage, timing: Timing, in_runs: set[int]) -> None:
    first, last = min(timing.places), max(timing.places)
    ends_request = message.opening(0) < first and message[first - 1] not in FRAME and message.ask != first - 1
    for at, word in enumerate(message.words):
        if at in timing.places or at == message.ask:
            continue
        if word in ASKING_VERBS and message[at - 1] in ("and", "also", "then"):
            raise Unsure(TWO_SCHEDULES)
        corrects = word in CORRECTIONS and (word != "no" or message[at + 1] in (",", "wait"))
        if corrects and at > first and any(map(is_about_time, message.words[at + 1 : at + 5])):
            raise _unread(message, at)
        # What comes after a schedule that follows its task, as in "daily a little after 5", is not the task.
        trails = (
            ends_request
            and last < at <= last + 4
            and not (LINKS | BREAKS | SUBJECTS) & set(message.words[last + 1 : at])
        )
        if (
            trails
            and (at in in_runs or word in UNITS)
            and message[at - 1] not in DETERMINERS
            and timing.open_slots
            and not message.is_subordinate(at)
        ):
            raise _unread(message, at, timing)
        if (
            at not in in_runs
            and _could_say(message, at, timing) & timing.open_slots
            and not message.is_subordinate(at)
        ):
            raise _unread(message, at, timing)


def _could_say(message: SplitMessage, at: int, timing: Timing) -> set[Slot]:
    """What a word that no clause holds might be saying, unless the words around it make it the task's."""
    word, before, after = message[at], message[at - 1], message[at + 1]
    touches = bool({at - 1, at + 1} & timing.places) or (after in BREAKS and at + 2 in timing.places)
    placed = before in PLACING or (message[at - 2] in PLACING and before not in CLOSED_CLASS - DETERMINERS)
    is_exposed = touches or (before in BREAKS and after in ENDS)
    if not is_about_time(word):
        return _could_qualify(message, at, timing, is_exposed or before in PLACING or not after)
    if after == "'s" or (before in DETERMINERS and after not in CLOSED_CLASS and not placed):
        return set()
    if word in REPEAT_WORDS:
        return _could_repeat(message, at, timing)
    if word in DAY_WORDS or (
        DATE.fullmatch(word) and (word not in ("1/2", "1/4", "3/4") or touches or placed)
    ):
        return {Slot.DAY}
    if word in CLOCK_WORDS - {"am"}:
        return {Slot.CLOCK}
    if word[0].isdigit() or word == OTHER_NUMBER:
        return _number_could_say(message, at, timing, is_exposed)
    if (
        word in UNITS
        and message[at - 1 - before[:1].isdigit()] in ("next", "last", "past")
        and (timing.recurs or before[:1].isdigit())
    ):
        return set()
    is_loose = not message.is_english and word in ("someday", "sometime")
    is_dated = after[:1].isdigit() or (before[:1].isdigit() and word in MONTHS)
    if placed or is_loose or is_dated or (is_exposed and before not in DETERMINERS):
        return {Slot.CLOCK if word in PARTS | {"sometime", "lunchtime"} else Slot.DAY}
    return set()


def _could_qualify(message: SplitMessage, at: int, timing: Timing, is_exposed: bool) -> set[Slot]:
    word, before, after = message[at], message[at - 1], message[at + 1]
    if word in ("until", "unless", "except", "starting"):
        is_verb = message.written(at, at).lower() in ("skip", "skipping") and before not in BREAKS
        return set() if before in DETERMINERS or is_verb or after in ENDS else {Slot.LIMIT}
    if word in ("before", "after") and message.is_english:
        return {Slot.CLOCK} if message.start_of(min(timing.places)) <= at < min(timing.places) else set()
    if word in INITIALS and after in ("-", "/") and message[at + 2] in INITIALS:
        return {Slot.DAY}
    if at + 1 in timing.places and word[0] == "e" and get_close_matches(word, ["every"], 1, 0.8):
        return {Slot.REPEAT}
    is_mistyped = is_exposed and len(word) > 4 and get_close_matches(word, _LONG_TIME_WORDS, 1, 0.8)
    return {Slot.DAY} if is_mistyped and before not in DETERMINERS else set()


def _could_repeat(message: SplitMessage, at: int, timing: Timing) -> set[Slot]:
    word, before = message[at], message[at - 1]
    if word == "times" and not (before[:1].isdigit() or before in ("few", "several", "many", "multiple")):
        return set()
    is_remark = before in SUBJECTS or (
        message.ask is not None and message.end_of(at, SENTENCE_ENDS) < message.ask
    )
    coming = (message[place] for place in range(at + 1, at + 4) if place not in timing.places)
    counts_things = word in ("every", "per", "times") and not any(map(is_about_time, coming))
    if not timing.recurs:
        is_object = counts_things and message[at - 2] == "to" and bool(timing.days)
        return set() if is_object else {Slot.REPEAT}
    return (
        set()
        if is_remark or counts_things or word == "repeating" or (word == "per" and not is_about_time(before))
        else {Slot.REPEAT, Slot.DAY, Slot.CLOCK}
    )


def _may_be_month(word: str) -> bool:
    """A mistyped or foreign name, such as "Aprl" or "Okt"."""
    names = [name[:size] for name in MONTHS if name[0] == word[:1] for size in (len(word), len(name))]
    return (
        len(word) > 2
        and word not in CLOSED_CLASS
        and bool(get_close_matches(word, names, 1, 0.66 if len(word) == 3 else 0.75))
    )


def _number_could_say(message: SplitMessage, at: int, timing: Timing, is_exposed: bool) -> set[Slot]:
    word, before, after = message[at], message[at - 1], message[at + 1]
    number = int(word) if word.isdecimal() and len(word) < 5 else None
    if not message.is_english and before == OTHER and number is not None and number < 25:
        return {Slot.CLOCK}
    if not timing.recurs and number in range(1, 32) and any(map(_may_be_month, (before, after))):
        return {Slot.DAY}
    names_unit = is_about_time(after) or after in LETTER_UNITS
    counts = after not in CLOSED_CLASS and not names_unit and at + 1 not in timing.places
    is_object = message.asking_word == "remind-me" and after in ("every", "on") and before not in CLOSED_CLASS
    if (counts and before not in ("at", "on")) or (is_object and number is not None):
        return set()
    is_date = re.fullmatch(r"([012]?\d|3[01])[-./]([01]?\d|[a-z]+)([-./]\d+)?", message.written(at, at), re.I)
    if not (is_exposed or before in PLACING - {"next", "last"}):
        is_terse = not CLOSED_CLASS & set(message.words[max(timing.places) + 1 :])
        ends_note = message.ask is None and is_terse and not after and number in range(1, 25)
        return {Slot.DAY} if is_date else {Slot.CLOCK} if ends_note else set()
    if number is None:
        return {Slot.CLOCK, Slot.DAY} if word != OTHER_NUMBER or is_date or before == "on" else {Slot.CLOCK}
    is_clock = number < 25 or (99 < number < 2400 and number % 100 < 60 and number % 5 == 0)
    is_day = number < 32 and (not timing.recurs or timing.unit in (Unit.MONTH, Unit.YEAR))
    is_year = 2000 < number < 2100 and (before == "in" or before.isdecimal())
    return {slot for slot, fits in ((Slot.CLOCK, is_clock), (Slot.DAY, is_day or is_year)) if fits}
