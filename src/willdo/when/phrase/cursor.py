"""What the grammar is written with: a place in the tokens, and rules that step back when they fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

from willdo.when.phrase.tokens import NOTHING, Kind, Token

P = ParamSpec("P")
T = TypeVar("T")
Steps = list[tuple[frozenset[str], bool]]


@dataclass(slots=True)
class Cursor:
    tokens: list[Token]
    today: date = date.min
    at: int = 0

    def peek(self, ahead: int = 0) -> Token:
        index = self.at + ahead
        return self.tokens[index] if 0 <= index < len(self.tokens) else NOTHING

    def take(self, *patterns: str) -> bool:
        """Step past the first pattern that fits. In `on? the|this day`, `|` is a choice and `?` optional."""
        by_first_word = _compiled(patterns)
        word = self.tokens[self.at].word if 0 <= self.at < len(self.tokens) else ""
        for steps in by_first_word.get(word) or by_first_word[""]:
            ahead = 0
            for choices, optional in steps:
                if self.peek(ahead).word in choices:
                    ahead += 1
                elif not optional:
                    break
            else:
                self.at += ahead
                return True
        return False

    def sees(self, *patterns: str) -> bool:
        at = self.at
        found = self.take(*patterns)
        self.at = at
        return found

    def pick(self, meanings: Mapping[str, T]) -> T | None:
        meaning = meanings.get(self.peek().word)
        self.at += meaning is not None
        return meaning

    def token(self, *kinds: Kind) -> Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self.at += 1
        return token

    def series(self, item: Callable[["Cursor"], T | None], joiner: str = "and|/|plus") -> list[T]:
        """One or more items, as in `a, b and c`."""
        found: list[T] = []
        end = self.at
        while (value := item(self)) is not None:
            found.append(value)
            end = self.at
            if not self.take(f",? {joiner} also|then|again? again?", ","):
                break
        self.at = end
        return found


def attempt(rule: Callable[Concatenate[Cursor, P], T | None]) -> Callable[Concatenate[Cursor, P], T | None]:
    """Make a grammar rule leave the cursor where it was when it returns None."""

    @wraps(rule)
    def attempted(c: Cursor, /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        at = c.at
        found = rule(c, *args, **kwargs)
        if found is None:
            c.at = at
        return found

    return attempted


@cache
def _compiled(patterns: tuple[str, ...]) -> dict[str, list[Steps]]:
    """The patterns that can begin with each word. Under "" are those that fit anywhere."""
    by_first_word: dict[str, list[Steps]] = {"": []}
    for pattern in patterns:
        steps = [(frozenset(step.rstrip("?").split("|")), step.endswith("?")) for step in pattern.split()]
        required = next((index for index, (_, optional) in enumerate(steps) if not optional), len(steps))
        for word in {word for choices, _ in steps[: required + 1] for word in choices}:
            by_first_word.setdefault(word, []).append(steps)
        if required == len(steps):
            by_first_word[""].append(steps)
    return by_first_word
