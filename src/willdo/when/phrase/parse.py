"""From a message to a rule: find the clauses, decide whose they are, and assemble the schedule's."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput
from willdo.when.firing import fires
from willdo.when.parts import Unit
from willdo.when.phrase.assemble import assemble
from willdo.when.phrase.cues import with_cues
from willdo.when.phrase.intent import is_statement, why_not_a_request
from willdo.when.phrase.language import is_english
from willdo.when.phrase.leftovers import leftover
from willdo.when.phrase.message import Message
from willdo.when.phrase.ownership import Claim, sort_clauses
from willdo.when.phrase.places import OWN_ZONE
from willdo.when.phrase.runs import Clause, Run, combine, find_clauses
from willdo.when.phrase.said import DAY_SLOTS, Clash, Unsure
from willdo.when.phrase.vocabulary import OCCASIONS, VAGUE_TIMES
from willdo.when.rule import Rule

NO_TIME = "It does not say when. Add a time, such as “tomorrow at 9am” or “every Monday”."
TOO_MANY = "It names too many times and numbers to tell which are the schedule. Say it more briefly."
ADDRESSING = ("me|please", "can|could|would|will|if|want|need|like you")
MAX_RUNS = 12
MAX_TIME_WORDS = 100


@dataclass
class Parse:
    """One request on its way to a rule. `used` holds the schedule's clauses so far, even after a failure."""

    message: Message
    now: datetime
    used: list[Clause] = field(default_factory=list)
    read: list[Clause] = field(default_factory=list)
    """The task's clauses too."""

    def rule(self) -> Rule:
        """Raises Unsure where a model might do better, and InvalidInput where nothing would."""
        if not is_english(self.message.tokens):
            raise Unsure("Only English is read without a model.")
        if sum(token.is_time_like for token in self.message.tokens) > MAX_TIME_WORDS:
            raise Unsure(TOO_MANY)
        read = self.read = self._clauses()
        claims = sort_clauses(read, self.message)
        if sum(len(claims[claim]) for claim in (Claim.FIRM, Claim.LIKELY, Claim.OPEN)) > MAX_RUNS:
            raise Unsure(TOO_MANY)
        self.used = [clause for run in claims[Claim.FIRM] for clause in run]
        for run in claims[Claim.LIKELY]:
            self.used += run if self._takes(run) else []
        self._check_request()
        if (at := leftover(self.message, self.used, read)) is not None:
            raise Unsure(f"It is not clear how “{self.message.quote(at)}” affects the time.")
        rule = self._assembled(self.used)
        for run in claims[Claim.OPEN] + claims[Claim.TASK] * _names_no_day(self.used):
            if self._attempt(self.used + run) not in (None, rule):
                raise Unsure(
                    f"It is not clear whether “{self.message.quote(run[0].start)}” is part of the schedule."
                )
        return rule

    def understood(self) -> dict[str, Any]:
        """The rule that the clauses make once those that do not fit are left out."""
        kept: list[Clause] = []
        rule = None
        for clause in sorted(self.used, key=lambda clause: not clause.said.repeats)[:MAX_RUNS]:
            if fitting := self._attempt([*kept, clause]):
                kept, rule = [*kept, clause], fitting
        return rule.to_json() if rule else {}

    def _clauses(self) -> list[Clause]:
        """Which day is tomorrow depends on the zone, which is only known once the text has been read."""
        clauses = find_clauses(self.message.tokens, self.now.date())
        today = self._local_now(clauses).date()
        return clauses if today == self.now.date() else find_clauses(self.message.tokens, today)

    def _local_now(self, clauses: list[Clause]) -> datetime:
        zone = next((clause.said.zone for clause in clauses if clause.said.zone), OWN_ZONE)
        return self.now if zone == OWN_ZONE else self.now.astimezone(find_zone(zone))

    def _takes(self, run: Run) -> bool:
        """A run is left to the task only if it does not fit, and the schedule is whole without it."""
        try:
            rule = self._assembled(self.used + run)
        except Clash:
            return not self._attempt(self.used)
        except (Unsure, InvalidInput):
            return True
        # "Every Sunday, plan meals for the next week" does not end after one Sunday.
        ends_at_once = rule.until and not rule.step and len(fires(rule, self.now, 2)) < 2
        return not (ends_at_once and self._attempt(self.used))

    def _check_request(self) -> None:
        message, read = self.message, self.read
        first = min((clause.start for clause in self.used or read), default=0)
        if read and (reason := why_not_a_request(message, first)):
            raise InvalidInput(reason)
        if not any(clause.said.slots for clause in self.used):
            if read:
                raise Unsure(f"“{message.quote(first)}” seems to be part of the task. Say when to do it.")
            timely = any(
                t.is_time_like or t.word in VAGUE_TIMES or t.word in OCCASIONS for t in message.tokens
            )
            raise Unsure(NO_TIME) if timely else InvalidInput(NO_TIME)
        asks = message.ask or any(message.cursor(at).sees(*ADDRESSING) for at in range(len(message.tokens)))
        opening = message.opening(message.start_of(first))
        if not asks and is_statement(opening if opening.at < first else message.opening(self.used[-1].end)):
            raise Unsure("That tells of a time, but does not ask for a schedule.")

    def _assembled(self, clauses: list[Clause]) -> Rule:
        starts = {clause.start for clause in clauses}
        mentioned = [clock for one in self.read if one.start not in starts for clock in one.said.every_clock]
        wholes = [with_cues(said, self.message, self.now, mentioned) for said in combine(clauses)]
        return assemble(wholes, self._local_now(clauses))

    def _attempt(self, clauses: list[Clause]) -> Rule | None:
        try:
            return self._assembled(clauses)
        except (Unsure, InvalidInput, OverflowError):
            return None


def _names_no_day(used: list[Clause]) -> bool:
    """A bare "every year" falls on today's date, which is hardly meant if the task names another."""
    strides = {clause.said.stride.unit for clause in used if clause.said.stride}
    named = {slot for clause in used for slot in clause.said.slots} & (DAY_SLOTS | {"start"})
    return bool(strides & {Unit.MONTH, Unit.YEAR}) and named == {"stride"}
