"""Which tools a model is shown for a request, within a budget of tokens."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from willdo.core.model import estimate_tokens
from willdo.tools.schemas import subschemas
from willdo.tools.search import Index, gist
from willdo.tools.tool import Audience, Effect, Prominence, Tool
from willdo.tools.words import terms

_CANDIDATES = 60
_RELEVANT_SHOWN = 8
_FALLBACKS = 12
_BATCH = 2
# Words that any request or parameter may hold, whatever it is about.
_VAGUE = """
    get give show tell find list make use set see say know new now one good day time thing given
    id name number type value data text result
"""


def spec_tokens(tool: Tool) -> int:
    return estimate_tokens(json.dumps([tool.name, tool.description, tool.parameters])) + 20


class Selector:
    """Everything that grows with the number of tools is worked out once, here."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.index = Index(tools)
        self._vague = frozenset(terms(_VAGUE))
        self._places = {tool.name: place for place, tool in enumerate(tools)}
        self._groups: dict[tuple[Audience, Prominence], list[Tool]] = defaultdict(list)
        self._producers: dict[tuple[str, frozenset[str]], Tool] = {}
        for tool in tools:
            for audience in tool.audiences:
                self._groups[audience, tool.prominence].append(tool)
            for product in self._products(tool):
                self._producers.setdefault((_server(tool), product), tool)
                self._producers.setdefault(("", product), tool)

    def select(
        self, request: str, audience: Audience, tokens: int, size: Callable[[Tool], int]
    ) -> list[Tool]:
        always = self._groups[audience, Prominence.ALWAYS]
        ordinary = self._groups[audience, Prominence.WHEN_ROOM]
        room = tokens - sum(map(size, always))
        likely = self._likely(request, audience)
        relevant = [tool for tool in likely if tool.prominence is Prominence.WHEN_RELEVANT]
        if _fit(ordinary, room - sum(map(size, relevant)), size):
            chosen = [*ordinary, *relevant]
        else:
            wanted = [*self._with_producers(likely, audience), *ordinary[:_FALLBACKS]]
            chosen = list(_fill(wanted, room, size))
        # What changes with the request goes last, so that a model's cache of the prompt's start is hit.
        chosen.sort(key=lambda tool: (tool.prominence is Prominence.WHEN_RELEVANT, self._places[tool.name]))
        return [*always, *chosen]

    def _likely(self, request: str, audience: Audience) -> list[Tool]:
        found = [tool for tool in self.index.search(request, _CANDIDATES) if audience in tool.audiences]
        words = self._topic(gist(request))
        pointed_at = [
            tool.name
            for tool in found
            if tool.prominence is Prominence.WHEN_RELEVANT
            and words & self._topic(f"{tool.name} {tool.description} {tool.keywords}")
        ][:_RELEVANT_SHOWN]
        return [tool for tool in found if tool.prominence is Prominence.WHEN_ROOM or tool.name in pointed_at]

    def _with_producers(self, likely: list[Tool], audience: Audience) -> Iterator[Tool]:
        """A few tools, then the tools that make their inputs, then the next few."""
        for start in range(0, len(likely), _BATCH):
            batch = likely[start : start + _BATCH]
            yield from batch
            yield from (one for tool in batch for one in self._suppliers(tool) if audience in one.audiences)

    def _suppliers(self, tool: Tool) -> Iterator[Tool]:
        for parameter in tool.parameters.get("required", ()):
            need = self._topic(parameter)
            producer = self._producers.get((_server(tool), need)) or self._producers.get(("", need))
            if producer and producer.prominence is not Prominence.ALWAYS:
                yield producer

    def _products(self, tool: Tool) -> list[frozenset[str]]:
        """Its output's fields and, as few servers declare those, what a reader is named for: `list_sites`."""
        fields = [name for part in subschemas(tool.output) for name in part.get("properties", ())]
        fields += [tool.name.split(".", 1)[-1]] if tool.effect is Effect.READ_ONLY or not tool.output else []
        inputs = [self._topic(parameter) for parameter in tool.parameters.get("required", ())]
        return [topic for topic in map(self._topic, fields) if topic and topic not in inputs]

    def _topic(self, text: str) -> frozenset[str]:
        return frozenset(terms(text)) - self._vague


def _server(tool: Tool) -> str:
    return tool.name.partition(".")[0]


def _fit(tools: Iterable[Tool], room: int, size: Callable[[Tool], int]) -> bool:
    for tool in tools:
        room -= size(tool)
        if room < 0:
            break
    return room >= 0


def _fill(wanted: Iterable[Tool], room: int, size: Callable[[Tool], int]) -> Iterator[Tool]:
    for tool in {tool.name: tool for tool in wanted}.values():
        if (cost := size(tool)) <= room:
            room -= cost
            yield tool
