"""Finding every clause in a text, and gathering those that stand together into runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from operator import or_

from willdo.when.phrase import (
    beside,
    counted,
    daytime,
    hours,
    limits,
    occasions,
    places,
    repeats,
    sets,
    skips,
)
from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.halves import settle_times
from willdo.when.phrase.said import DAY_SLOTS, Clock, Said, Unsure
from willdo.when.phrase.tokens import Token
from willdo.when.phrase.vocabulary import words

# At each place the clause that reads the most wins, and among equals the earliest here.
GRAMMAR = (
    repeats.notation,
    repeats.open_ended,
    repeats.thereafter,
    repeats.every_length,
    repeats.frequency,
    repeats.every_date,
    repeats.on_weekdays,
    occasions.part_of_today,
    occasions.on_dates,
    occasions.day_of_later_period,
    counted.counted_days,
    beside.shifted_days,
    beside.working_day_beside,
    beside.weekend_roll,
    sets.week_numbers,
    hours.delay,
    daytime.day_parts,
    daytime.time_hint,
    daytime.times_of_day,
    hours.window,
    hours.past_the_hour,
    limits.lasting,
    limits.total,
    occasions.during,
    occasions.month_range,
    occasions.season,
    limits.start,
    limits.until,
    skips.only,
    skips.also,
    skips.exceptions,
    places.zone,
)
GLUE = words(", and - ( ) then also please sharp sometime ; only just again say like about : ~")
# How far into a clause its first time-like word can be, as in "with the last one being on Friday".
REACH = 6
HINTS = (
    words("""
    time timezone tz once half couple last penultimate working alternate odd even end start starting now
    forever indefinitely going further until fail clock new boxing valentine's valentines then thereafter
    afterwards after m t tu x first here breakfast lunch dinner supper bed bedtime lunchtime dinnertime
    teatime overnight total
""")
    | places.ABBREVIATIONS.keys()
    | places.AMBIGUOUS
)
OPENERS = words("""
    at on in from for the this next a an another after around round between during throughout over all only
    just but though and not never except skip skipping bar minus save exclude omit omitting apart aside other
    with leave leaving unless if when or until through up ending ends stop stopping stops finishing finish
    starts begin begins as kicking kick repeat repeating do total max maximum later earlier coming of mid high
    top bottom iso calendar cron crontab rrule using per including incl even say us without previous early
    late before
""")


@dataclass(frozen=True)
class Clause:
    start: int
    end: int
    said: Said
    after_and: bool = False


Run = list[Clause]


def find_clauses(tokens: list[Token], today: date) -> list[Clause]:
    cursor, found = Cursor(tokens, today), []
    hints = [token.is_time_like or token.word in HINTS for token in tokens]
    at = 0
    while at < len(tokens):
        could_open = hints[at] or (tokens[at].word in OPENERS and any(hints[at : at + REACH + 1]))
        could_open = could_open or any(token.word in ("time", "timezone") for token in tokens[at : at + 4])
        clause = _longest_clause(cursor, at) if could_open else None
        if clause:
            found.append(clause)
        at = clause.end if clause else at + 1
    return found


def _longest_clause(cursor: Cursor, at: int) -> Clause | None:
    best = None
    for rule in GRAMMAR:
        cursor.at = at
        said = rule(cursor)
        if said and cursor.at > (best.end if best else at):
            best = Clause(at, cursor.at, said)
    return best


def gather(clauses: list[Clause], tokens: list[Token], *, across: list[Clause]) -> list[Run]:
    """Clauses with only glue between them, or a length of time from among `across`."""
    lengths = {at for clause in across if clause.said.lasting for at in range(clause.start, clause.end)}
    runs: list[Run] = []
    end = 0
    for clause in clauses:
        between = {tokens[at].word for at in range(end, clause.start) if at not in lengths}
        if runs and between <= GLUE:
            runs[-1].append(replace(clause, after_and="and" in {*between, tokens[clause.start].word}))
        else:
            runs.append([clause])
        end = clause.end
    return runs


def combine(clauses: Iterable[Clause]) -> list[Said]:
    """What the clauses say together: one thing, or several where "and" joins days that each have a time."""
    groups: list[list[Said]] = [[]]
    clauses = sorted(clauses, key=lambda clause: clause.start)
    for index, clause in enumerate(clauses):
        has_time = any(said.has_time or said.delay for said in groups[-1])
        if clause.after_and and has_time and any(c.said.has_time or c.said.delay for c in clauses[index:]):
            groups.append([])
        groups[-1].append(clause.said)
    wholes = [reduce(or_, group, Said()) for group in groups]
    return [reduce(_join, wholes)] if any(said.repeats for said in wholes) or _share_days(wholes) else wholes


def _share_days(wholes: list[Said]) -> bool:
    return sum(bool(said.slots & DAY_SLOTS) for said in wholes) <= 1 and not any(s.delay for s in wholes)


def _join(first: Said, second: Said) -> Said:
    """One rule has one set of days and one set of times, so only one of the two may differ."""
    times = [settle_times(said) for said in (first, second)]
    clocks = tuple(Clock(time.hour, time.minute, time.second) for time in sorted({*times[0], *times[1]}))
    first, second = (
        replace(said, clocks=clocks, parts=(), hint="", total=said.total * (said.total > 1))
        for said in (first, second)
    )
    days = [{slot: getattr(said, slot) for slot in said.slots & DAY_SLOTS} for said in (first, second)]
    if days[0] == days[1] or not days[1] or not (days[0] or first.repeats):
        return first | second
    if times[0] == times[1] and first.weekdays and not first.nth and not second.nth:
        lone = [day.weekday for day in second.on if day.weekday is not None and not day.day]
        weekdays = tuple(sorted({*first.weekdays, *second.weekdays, *lone}))
        if len(lone) == len(second.on) and days[1].keys() <= {"weekdays", "on"} and "stride" not in days[0]:
            return replace(first, weekdays=weekdays) | replace(second, weekdays=(), on=())
    raise Unsure("It gives different times for different days. Make a schedule for each.")
