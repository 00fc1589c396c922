"""A small parser for grammars whose rules are written as patterns of words.

In a pattern, `a|b` is one of those words and `{a|b}` also passes the word to the rule's function. `<name>`
passes what another rule made, and `<name>+` a tuple of those, from a list such as "1, 2 and 3". A final `?`
makes a part optional. A rule's function returns None to decline.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

Make = Callable[..., Any]
Matches = dict[int, Any]
"""What was made, by the place where its words end. Of two rules that end together, the earlier holds."""

_LIST_JOINS = ((",", "and"), ("and",), (",",), ("/",))
_NO_LIST = re.compile(r".*\d \d+|.* on|\d+ at|.*day (\d+|a|in)|to(day|morrow) .*|.* to(day|morrow)")
"""Two words that do not begin a new item when nothing joins them, as in "6 30" or "Monday in a week"."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Part(NamedTuple):
    rule: str
    choices: frozenset[str]
    passed: bool
    optional: bool


class Grammar:
    def __init__(self) -> None:
        self.rules: dict[str, list[tuple[list[Part], Make]]] = defaultdict(list)
        self.shapes: dict[str, tuple[re.Pattern[str], Make]] = {}
        self.beginning_with = lru_cache(maxsize=20_000)(self._beginning_with)

    def add(self, name: str, rules: dict[str, Make]) -> None:
        self.rules[name] += [([*map(_part, pattern.split())], make) for pattern, make in rules.items()]

    def shape(self, name: str, expression: str, make: Make) -> None:
        """One word that fits a regular expression, whose groups are passed to `make`."""
        self.shapes[name] = re.compile(expression, re.A), make

    def _beginning_with(self, name: str, word: str) -> list[tuple[list[Part], Make]]:
        """Only these of a name's rules are worth trying at a word."""
        return [(parts, make) for parts, make in self.rules[name] if self._may_begin(parts, word)]

    def _may_begin(self, parts: list[Part], word: str) -> bool:
        for part in parts:
            name = part.rule.removesuffix("+")
            shape = self.shapes.get(name)
            if word in part.choices or (
                shape[0].fullmatch(word) if shape else name and self.beginning_with(name, word)
            ):
                return True
            if not part.optional:
                break
        return False


class Parser:
    def __init__(self, grammar: Grammar, sentence: Sequence[str]) -> None:
        self._grammar, self._words = grammar, tuple(sentence)
        self._known: dict[tuple[str, int], Matches] = {}

    def matches(self, name: str, start: int) -> Matches:
        if (name, start) not in self._known:
            self._known[name, start] = self._find(name, start) if start < len(self._words) else {}
        return self._known[name, start]

    def _find(self, name: str, start: int) -> Matches:
        if name.endswith("+"):
            return self._list(name[:-1], start)
        if name in self._grammar.shapes:
            expression, make = self._grammar.shapes[name]
            fits = expression.fullmatch(self._words[start])
            return {start + 1: made} if fits and (made := make(*fits.groups())) is not None else {}
        found: Matches = {}
        for parts, make in self._grammar.beginning_with(name, self._words[start]):
            for end, values in self._follow(parts, start):
                if end not in found and (made := make(*values)) is not None:
                    found[end] = made
        return found

    def _follow(self, parts: list[Part], start: int) -> list[tuple[int, tuple[Any, ...]]]:
        paths: list[tuple[int, tuple[Any, ...]]] = [(start, ())]
        for part in parts:
            paths = [
                (end, (*values, value) if part.passed else values)
                for at, values in paths
                for end, value in self._steps(part, at)
            ]
            if not paths:
                break
        return paths

    def _steps(self, part: Part, at: int) -> Iterator[tuple[int, Any]]:
        if part.rule:
            yield from self.matches(part.rule, at).items()
        elif at < len(self._words) and self._words[at] in part.choices:
            yield at + 1, self._words[at]
        if part.optional:
            yield at, None

    def _list(self, name: str, start: int) -> Matches:
        found: Matches = {end: (value,) for end, value in self.matches(name, start).items()}
        for at in (pending := list(found)):
            joins = [len(join) for join in _LIST_JOINS if self._words[at : at + len(join)] == join]
            for size in joins or [0]:
                if not size and _NO_LIST.fullmatch(" ".join(self._words[at - 1 : at + 1])):
                    continue
                for end, value in self.matches(name, at + size).items():
                    if end not in found:
                        found[end] = (*found[at], value)
                        pending.append(end)
        return found


def _part(written: str) -> Part:
    body = written.removesuffix("?")
    if body.startswith("<"):
        return Part(body[1:].replace(">", ""), frozenset(), True, body != written)
    return Part("", frozenset(body.strip("{}").split("|")), body.startswith("{"), body != written)
