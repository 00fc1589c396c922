"""From tokens to a rule: find the clauses, decide whose they are, and assemble the schedule's."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.when.phrase.assemble import assemble
from willdo.when.phrase.intent import Ask, is_statement, opening, why_not_a_request
from willdo.when.phrase.language import is_english
from willdo.when.phrase.leftovers import leftover
from willdo.when.phrase.ownership import Claim, Claims, sort_clauses
from willdo.when.phrase.places import OWN_ZONE
from willdo.when.phrase.runs import Clause, combine, find_clauses
from willdo.when.phrase.said import Said, Unsure
from willdo.when.phrase.tokens import Token
from willdo.when.phrase.vocabulary import OCCASIONS, VAGUE_TIMES
from willdo.when.rule import Rule
from willdo.when.zones import find_zone

NO_TIME = "It does not say when. Add a time, such as “tomorrow at 9am” or “every Monday”."
MAX_CLAUSES = 60


@dataclass
class Parse:
    """One request on its way to a rule. `used` holds the schedule's clauses so far, even after a failure."""

    text: str
    tokens: list[Token]
    ask: Ask | None
    now: datetime
    used: list[Clause] = field(default_factory=list)

    def rule(self) -> Rule:
        """Raises Unsure where a model might do better, and InvalidInput where nothing would."""
        if not is_english(self.tokens):
            raise Unsure("Only English is read without a model.")
        read = self._clauses()
        claims = sort_clauses(read, self.tokens, self.ask)
        self.used = claims.clauses(Claim.ANCHORED, Claim.FIRM)
        self._check_request(read)
        self._add_what_fits(claims)
        if not any(clause.said.slots for clause in self.used):
            timely = any(token.is_time_like or token.word in VAGUE_TIMES | OCCASIONS for token in self.tokens)
            raise Unsure(NO_TIME) if timely else InvalidInput(NO_TIME)
        repeats = any(clause.said.repeats for clause in self.used)
        if word := leftover(self.tokens, self.used, read, repeats):
            raise Unsure(f"It is not clear how “{self._words_from(word)}” affects the time.")
        rule = self._assembled(self.used)
        for run in claims.runs[Claim.OPEN]:
            if self._attempt(self.used + run) not in (None, rule):
                words = self._words_from(self.tokens[run[0].start])
                raise Unsure(f"It is not clear whether “{words}” is part of the schedule or of the task.")
        return rule

    def understood(self) -> dict[str, Any]:
        """The rule that the clauses make once those that do not fit are left out."""
        kept: list[Clause] = []
        rule = None
        for clause in sorted(self.used, key=lambda clause: not clause.said.repeats):
            if fitting := self._attempt([*kept, clause]):
                kept, rule = [*kept, clause], fitting
        return rule.to_json() if rule else {}

    def _assembled(self, clauses: list[Clause]) -> Rule:
        wholes = combine(clauses)
        if self.ask and self.tokens[self.ask.start].word in ("wake", "get"):
            wholes = [_on_waking(said) for said in wholes]
        return assemble(wholes, self._local_now(clauses))

    def _clauses(self) -> list[Clause]:
        """ "Tomorrow" depends on the zone, which is only known once the text has been read."""
        clauses = find_clauses(self.tokens, self.now.date())
        if len(clauses) > MAX_CLAUSES:
            raise Unsure("It names too many times to tell which are the schedule. Say it more briefly.")
        today = self._local_now(clauses).date()
        return clauses if today == self.now.date() else find_clauses(self.tokens, today)

    def _local_now(self, clauses: list[Clause]) -> datetime:
        zone = next((clause.said.zone for clause in clauses if clause.said.zone), OWN_ZONE)
        return self.now if zone == OWN_ZONE else self.now.astimezone(find_zone(zone))

    def _check_request(self, read: list[Clause]) -> None:
        if not read:
            return
        first = min(clause.start for clause in self.used or read)
        if reason := why_not_a_request(self.tokens, self.ask, first):
            raise InvalidInput(reason)
        phrase = max((at + 1 for at in range(first) if self.tokens[at].word in ",.!?;-:"), default=0)
        c = opening(self.tokens, phrase)
        asks = any(token.word in ("me", "you", "please") for token in self.tokens)
        if not self.ask and c.at < first and is_statement(c) and not asks:
            raise Unsure("That tells of a time, but does not ask for a schedule.")

    def _add_what_fits(self, claims: Claims) -> None:
        for run in claims.runs[Claim.LIKELY]:
            try:
                if self.used:
                    self._assembled(self.used + run)
            except Unsure:
                if self._attempt(self.used):
                    continue
            except InvalidInput:
                pass
            self.used = self.used + run

    def _attempt(self, clauses: list[Clause]) -> Rule | None:
        try:
            return self._assembled(clauses)
        except (Unsure, InvalidInput, OverflowError):
            return None

    def _words_from(self, token: Token) -> str:
        return " ".join(self.text[token.start :].split()[:3]).rstrip(",.!?")


def _on_waking(said: Said) -> Said:
    """ "Wake me at 6" is the morning, whatever a bare 6 means elsewhere."""
    early = said.clocks and all(4 < clock.hour < 8 and not clock.exact for clock in said.clocks)
    return replace(said, parts=("morning",)) if early and not said.parts else said
