"""Finding the stretches of a message that speak of time, and what each says as a whole."""

import re
from typing import NamedTuple

from willdo.when.phrase.grammar import ADVERBS, GRAMMAR
from willdo.when.phrase.message import SplitMessage
from willdo.when.phrase.patterns import Parser, words
from willdo.when.phrase.timing import PART_HOURS, TWO_SCHEDULES, Timing, Unsure
from willdo.when.phrase.word_classes import (
    CLOSED_CLASS,
    DAY_WORDS,
    DETERMINERS,
    ENDS,
    FRAME,
    LINKS,
    PARTS,
    PLACING,
    is_about_time,
)

GLUE = words(", - : ( ) and on at of please only say both")
HEDGES = words("like exactly maybe say")
Clauses = tuple[Timing, ...]


class Stretch(NamedTuple):
    """Clauses about time that stand side by side."""

    start: int
    end: int
    clauses: Clauses

    @property
    def is_one_word(self) -> bool:
        return self.end - self.start == 1


def find_runs(message: SplitMessage) -> list[Stretch]:
    parser, runs, at = Parser(GRAMMAR, message.words), list[Stretch](), 0
    longest: dict[int, Clauses] = {}
    for start in reversed(range(len(message))):
        longest[start] = _longest_run(message, parser, start, longest)
    while at < len(message):
        clauses = longest[at]
        is_thing = message[at - 1] in DETERMINERS and message.written(at, at).lower() not in DAY_WORDS
        if is_thing and clauses[1:] and message[min(clauses[1].places)] in PLACING:
            clauses = clauses[:1]  # In "get some sun at 3pm", the first is a thing.
        if clauses and _stands(message, run := Stretch(at, max(clauses[-1].places) + 1, clauses)):
            runs.append(run)
            at = run.end
        else:
            at += 1
    return runs


def timing_of(message: SplitMessage, *runs: Stretch) -> Timing:
    if timing := merged(message, tuple(clause for run in runs for clause in run.clauses)):
        return timing
    quoted = " … ".join(message.written(run.start, run.end - 1) for run in runs)[:120]
    raise Unsure(f'The times in "{quoted}" disagree. {TWO_SCHEDULES}')


def merged(message: SplitMessage, clauses: Clauses) -> Timing | None:
    """What follows an "and" is first put together by itself, so "Monday at 9 and Friday at 5" disagrees."""
    groups = [clauses[0]]
    for clause in clauses[1:]:
        begins = min(clause.places)
        if "and" in message.words[begins - 2 : begins] and message[begins - 1] in GLUE:
            groups.append(clause)
        elif joined := groups[-1].joined(clause):
            groups[-1] = joined
        else:
            return None
    whole: Timing | None = groups[0]
    for group in groups[1:]:
        if whole and group.times and whole.times and group.days and not whole.days:
            return None
        whole = whole and whole.joined(group, listed=True)
    return whole


def _longest_run(message: SplitMessage, parser: Parser, start: int, later: dict[int, Clauses]) -> Clauses:
    """Of runs that reach equally far, the one whose clauses agree, and then the one with the fewest."""
    notation = message.tokens[start].notation
    if message[start] in HEDGES and start - 1 == message.ask and (hedged := later.get(start + 1)):
        return (hedged[0].but(places=hedged[0].places | {start}), *hedged[1:])
    options = []
    for end, clause in ({start + 1: notation} if notation else parser.matches("clause", start)).items():
        following = end
        while not later.get(following) and following < end + 3 and message[following] in GLUE:
            following += 1
        rest = later.get(following, ())
        ends_phrase = bool(rest) or message.ends_phrase(end)
        if not (_ends_the_task(message, start) or _begins_the_task(message, clause, start, end, ends_phrase)):
            options.append((clause.but(places=frozenset(range(start, following if rest else end))), *rest))
    reach = max((max(run[-1].places) for run in options), default=0)
    options = [run for run in options if max(run[-1].places) == reach]
    if len(options) > 1:
        options.sort(key=lambda run: (not merged(message, run), len(run), -len(run[0].places)))
    return options[0] if options else ()


def _ends_the_task(message: SplitMessage, start: int) -> bool:
    """Its first word goes with the word before it, as in "date night", "do PT" or "put the oven on"."""
    first, before = message[start], message[start - 1]
    if (
        before in FRAME | {""}
        or start - 1 == message.ask
        or is_about_time(before.removesuffix("'s"))
        or not message.is_english
    ):
        return False
    is_particle = first == "on" and message[start + 1] in ("today", "tomorrow")
    is_noun = first in PART_HOURS.keys() - {"noon", "midnight"} and before not in CLOSED_CLASS
    return (
        is_particle
        or is_noun
        or (first.startswith("zone:") and before not in CLOSED_CLASS | {"exactly", "sharp"})
    )


def _begins_the_task(message: SplitMessage, clause: Timing, start: int, end: int, ends_phrase: bool) -> bool:
    """Its last word describes or counts the next one, as in "Monday's list" or "in 3 boxes"."""
    last, following = message[end - 1], message[end]
    if following == "'s" or (message[start] in ("a", "an") and last in ADVERBS and end == start + 2):
        return True
    if clause.delay and clause.needs_company:
        lacks_unit = message[end - 2] == "in" and following not in LINKS | FRAME | {""}
        return lacks_unit or following in ("of", "before", "after") or not message.is_english
    if ends_phrase:
        return False
    if last.endswith("'s") or (
        clause.zone and len(message.written(start, end - 1)) == 2 and not message[end + 1]
    ):
        return True
    clock = clause.times[-1] if clause.times else clause.start_time or clause.until_time
    if not clock or clock.half == "h":
        return False
    if (
        last.isdecimal()
        and (clock.minute or clock.early)
        and len(last) < 3
        and re.fullmatch(r"\w+[^s]s", following)
    ):
        return True
    is_introduced = message[end - 2] in ("and", "until", "at", "from") or clock.half in ("am", "pm")
    return clock.bare and not is_introduced and not (clock.colon and message[start - 1] in DAY_WORDS)


def _stands(message: SplitMessage, run: Stretch) -> bool:
    """Words such as "3 times" or a bare "9" are no schedule alone, unless they are set apart."""
    first, before, after = run.clauses[0], message[run.start - 1], message[run.end]
    is_greeting = message[run.start] in PARTS and run.end == 1 and after in ("!", ".")
    is_number = first.times and first.times[0].bare and message[run.start].replace(".", "").isdigit()
    follows_noun = before not in FRAME | {"", "for"} and run.start - 1 != message.ask
    if is_greeting or (is_number and follows_noun and message[run.start + 1] != "h"):
        return False
    if not all(clause.needs_company for clause in run.clauses):
        return True
    beside_ask = message.ask in (run.start - 1 - (before == "for"), run.end)
    if first.delay or first.days:
        ends_note = (
            0 < first.delay < 3600 and message[run.start] != "in" and message.opening(run.end) == len(message)
        )
        heads_note = run.start == 0 and after == ":"
        return (beside_ask and message.ends_phrase(run.end)) or (
            message.ask is None and (ends_note or heads_note)
        )
    if first.times:
        return not message.is_english if first.times[0].half == "h" else beside_ask and after != "of"
    names_zone = first.zone and message[run.start] == "in" and message[run.end - 1] == "time"
    is_apart = before in ENDS - {""} and after in ENDS
    return is_apart or beside_ask or bool(first.window or names_zone) or len(run.clauses) > 1
