"""Finds tools by words (BM25F) and by meaning, for the whole request and for each of its clauses."""

from __future__ import annotations

import asyncio
import heapq
import logging
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from willdo.core.values import Json
from willdo.tools.embeddings import Embeddings
from willdo.tools.schemas import subschemas
from willdo.tools.tool import Tool
from willdo.tools.words import spaced, terms

if TYPE_CHECKING:
    from willdo.tools.encoder import Vectors

log = logging.getLogger(__name__)

_SATURATION = 1.2
_LENGTH_PENALTY = 0.75
_FIELD_WEIGHTS = (2.0, 1.5, 0.5, 0.3)
"""Name and keywords, description, parameters, output."""
_AGREEMENT = 0.3
"""What it adds when a second clause finds the same tool."""
_TOOLS_PER_TERM = 300
"""A term remembers only the tools that it says most about, so a search costs the same among any number."""
_REQUEST_CHARACTERS = 4_000
_CLAUSES_EMBEDDED = 8
_DESCRIPTION_EMBEDDED = 300
"""Characters. A description says first what its tool is for, and then how to call it."""
_EMBEDDING_SECONDS = 5
"""How long after it began a search waits for the tools' vectors, which is enough for a few hundred."""
_UNRELATED = 0.58
"""About the cosine of two texts that have nothing to do with each other, for this embedding model."""
_WORDS_IN_COSINE = 0.025
"""What a point of BM25 adds to a cosine."""
_CLAUSE_BREAK = re.compile(r"[.?!;]\s+|\n|,? (?:and )?(?:then|also|finally) |, and ")


class Index:
    def __init__(self, tools: Sequence[Tool], embeddings: Embeddings) -> None:
        self._tools = tools
        self._postings = _postings([_fields(tool) for tool in tools])
        self._embeddings = embeddings
        self._embedding: asyncio.Task[None] | None = None
        self._began = 0.0
        self._vectors: Vectors | None = None

    async def search(self, request: str, limit: int) -> list[Tool]:
        """Best first. Each clause gets its turn, so one long wish cannot crowd out a short one."""
        request = gist(request)
        clauses = {
            tuple(dict.fromkeys(terms(text))): text for text in [request, *_CLAUSE_BREAK.split(request)]
        }
        clauses.pop((), None)
        cosines = await self._cosines(list(clauses.values()))
        merged: dict[int, float] = defaultdict(float)
        for words, text in clauses.items():
            scores = self._word_scores(words)
            if text in cosines:
                scores = _fused(scores, cosines[text], max(limit, 50))
            for number, score in _levelled(heapq.nlargest(max(limit, 50), scores.items(), key=itemgetter(1))):
                merged[number] = max(merged[number], score) + _AGREEMENT * min(merged[number], score)
        return [self._tools[number] for number in heapq.nlargest(limit, merged, key=merged.__getitem__)]

    async def embedded(self, seconds: float | None = None) -> None:
        """Embeds the tools in the background, if the model is there, and waits until `seconds` into that."""
        if self._embedding is None and self._tools and self._embeddings.is_installed:
            self._embedding, self._began = asyncio.create_task(self._embed()), time.monotonic()
        if self._embedding and not self._embedding.done():
            left = None if seconds is None else max(self._began + seconds - time.monotonic(), 0)
            await asyncio.wait([self._embedding], timeout=left)

    def close(self) -> None:
        if self._embedding:
            self._embedding.cancel()

    async def _embed(self) -> None:
        try:
            texts = await asyncio.to_thread(lambda: [_meaning(tool) for tool in self._tools])
            self._vectors = await self._embeddings.embed_and_cache(texts)
        except Exception as error:
            # Words still find tools, so this need not fail a turn.
            log.warning(
                "Tools are found by words alone, since the embedding model failed: %r. "
                "Delete %s, run `willdo embeddings`, and restart.",
                error,
                self._embeddings.folder,
            )

    async def _cosines(self, texts: list[str]) -> dict[str, Vectors]:
        """Each text's cosines with all the tools. Nothing until the tools have their vectors."""
        if not texts:
            return {}
        await self.embedded(_EMBEDDING_SECONDS)
        if self._vectors is None:
            return {}
        if len(texts) > _CLAUSES_EMBEDDED:
            texts = texts[: _CLAUSES_EMBEDDED // 2] + texts[-_CLAUSES_EMBEDDED // 2 :]
        return dict(zip(texts, await self._embeddings.embed(texts) @ self._vectors.T, strict=True))

    def _word_scores(self, words: Iterable[str]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for word in words:
            for number, weight in self._postings.get(word, ()):
                scores[number] += weight
        return scores


def _fused(word_scores: dict[int, float], cosines: Vectors, limit: int) -> dict[int, float]:
    """Both kinds of evidence, on the scale of BM25."""
    scores = (cosines - _UNRELATED) / _WORDS_IN_COSINE
    scores[list(word_scores)] += list(word_scores.values())
    return {
        int(number): float(scores[number]) for number in (-scores).argsort()[:limit] if scores[number] > 0
    }


def _levelled(best: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """A clause's clear winner counts for much and its runners-up for little, and a vague clause for less."""
    return [(number, (score / best[0][1]) ** 2 * math.sqrt(best[0][1])) for number, score in best]


def _meaning(tool: Tool) -> str:
    return f"{tool.description[:_DESCRIPTION_EMBEDDED]} ({spaced(tool.name)}) {tool.keywords}"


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
