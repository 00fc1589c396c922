"""Finds tools by words: BM25F for the whole request and for each of its clauses, merged."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

from willdo.core.values import Json
from willdo.tools.schemas import subschemas
from willdo.tools.tool import Tool
from willdo.tools.words import terms

_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
_FIELD_WEIGHTS = (2.0, 1.5, 0.5, 0.3)
"""Name and keywords, description, parameters, output."""
_AGREEMENT = 0.3
"""What it adds when a second clause finds the same tool."""
_TOOLS_PER_TERM = 300
"""A term remembers only the tools that it says most about, so a search costs the same among any number."""
_REQUEST_CHARACTERS = 4_000
_CLAUSE_BREAK = re.compile(r"[.?!;]\s+|\n|,? (?:and )?(?:then|also|finally) |, and ")


class Index:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._postings = _postings([_fields(tool) for tool in tools])

    def search(self, request: str, limit: int) -> list[Tool]:
        """Best first. Each clause gets its turn, so one long wish cannot crowd out a short one."""
        request = gist(request)
        clauses = _CLAUSE_BREAK.split(request)
        merged: dict[int, float] = defaultdict(float)
        for words in dict.fromkeys(tuple(dict.fromkeys(terms(text))) for text in [request, *clauses]):
            for number, score in _levelled(self._best(words, max(limit, 50))):
                merged[number] = max(merged[number], score) + _AGREEMENT * min(merged[number], score)
        return [self._tools[number] for number in heapq.nlargest(limit, merged, key=merged.__getitem__)]

    def _best(self, words: Iterable[str], limit: int) -> list[tuple[int, float]]:
        scores: dict[int, float] = defaultdict(float)
        for word in words:
            for number, weight in self._postings.get(word, ()):
                scores[number] += weight
        return heapq.nlargest(limit, scores.items(), key=itemgetter(1))


def _levelled(best: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """A clause's clear winner counts for much and its runners-up for little, and a vague clause for less."""
    return [(number, (score / best[0][1]) ** 2 * math.sqrt(best[0][1])) for number, score in best]


def gist(request: str) -> str:
    """The wish in a long message stands before or after what was pasted into it."""
    half = _REQUEST_CHARACTERS // 2
    return request if len(request) <= _REQUEST_CHARACTERS else f"{request[:half]}\n{request[-half:]}"


def _fields(tool: Tool) -> list[list[str]]:
    texts = f"{tool.name} {tool.keywords}", tool.description, _prose(tool.parameters), _prose(tool.output)
    return [terms(gist(text)) for text in texts]


def _prose(schema: Json) -> str:
    pieces = (
        str(part[keyword] if keyword != "properties" else list(part[keyword]))
        for part in subschemas(schema)
        for keyword in ("properties", "description", "enum")
        if isinstance(part.get(keyword), str | list | dict)
    )
    return " ".join(pieces)


def _postings(documents: list[list[list[str]]]) -> dict[str, list[tuple[int, float]]]:
    usual_lengths = [sum(map(len, field)) / len(documents) or 1 for field in zip(*documents, strict=True)]
    counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for number, fields in enumerate(documents):
        for words, weight, usual in zip(fields, _FIELD_WEIGHTS, usual_lengths, strict=True):
            share = weight / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * len(words) / usual)
            for word in words:
                counts[word][number] += share
    return {word: _weighed(holders, len(documents)) for word, holders in counts.items()}


def _weighed(holders: dict[int, float], total: int) -> list[tuple[int, float]]:
    rarity = math.log(1 + (total - len(holders) + 0.5) / (len(holders) + 0.5))
    strongest = heapq.nlargest(_TOOLS_PER_TERM, holders.items(), key=itemgetter(1))
    return [(number, rarity * count / (count + _SATURATION)) for number, count in strongest]
