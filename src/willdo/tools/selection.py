"""Which tools a model is shown for a request, within a budget of tokens."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from willdo.tools.relevance import Relevance
from willdo.tools.schemas import subschemas
from willdo.tools.search import Index
from willdo.tools.tool import Audience, Effect, Prominence, Tool

_CANDIDATES = 60
_RELEVANT_SHOWN = 8
_FALLBACKS = 12
_BATCH = 2


class Selector:
    """Everything that grows with the number of tools is worked out once, here."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.index = Index(tools)
        self._relevance = Relevance()
        self._topic = self._relevance.topic
        self._tools = tools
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
        self, request: str, audience: Audience, tokens: int, size: Callable[[Tool], int], shown: Sequence[str]
    ) -> list[Tool]:
        """What was `shown` at the thread's last turn stays as it was, while there is room.

        Tools come before the thread in a prompt, so at each change a local model reads it all again.
        """
        always = self._groups[audience, Prominence.ALWAYS]
        needed, spare = self._choose(request, audience, tokens - sum(map(size, always)), size)
        earlier = [self._tools[self._places[name]] for name in shown if name in self._places]
        kept = _once([tool for tool in earlier if audience in tool.audiences] + always + needed)
        if earlier and _fit(kept, tokens, size):
            return kept
        return always + self._in_order(needed + spare)

    def _choose(
        self, request: str, audience: Audience, room: int, size: Callable[[Tool], int]
    ) -> tuple[list[Tool], list[Tool]]:
        """The tools for this request, and those that only fill the room that is left."""
        ordinary = self._groups[audience, Prominence.WHEN_ROOM]
        likely = self._likely(request, audience)
        relevant = [tool for tool in likely if tool.prominence is Prominence.WHEN_RELEVANT]
        if _fit(ordinary, room - sum(map(size, relevant)), size):
            return self._in_order(ordinary + relevant), []
        wanted = _once(self._with_producers(likely, audience))
        needed = list(_fill(wanted, room, size))
        others = [tool for tool in ordinary[:_FALLBACKS] if tool not in wanted]
        return self._in_order(needed), list(_fill(others, room - sum(map(size, needed)), size))

    def _in_order(self, tools: list[Tool]) -> list[Tool]:
        """What changes with the request goes last, so that threads share the prompt's start."""
        return sorted(
            tools, key=lambda one: (one.prominence is Prominence.WHEN_RELEVANT, self._places[one.name])
        )

    def _likely(self, request: str, audience: Audience) -> list[Tool]:
        found = [tool for tool in self.index.search(request, _CANDIDATES) if audience in tool.audiences]
        topic = self._topic(request)
        pointed_at = [
            tool.name
            for tool in found
            if tool.prominence is Prominence.WHEN_RELEVANT and self._relevance.points_at(topic, tool)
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


def _server(tool: Tool) -> str:
    return tool.name.partition(".")[0]


def _once(tools: Iterable[Tool]) -> list[Tool]:
    return list({tool.name: tool for tool in tools}.values())


def _fit(tools: Iterable[Tool], room: int, size: Callable[[Tool], int]) -> bool:
    for tool in tools:
        room -= size(tool)
        if room < 0:
            break
    return room >= 0


def _fill(wanted: Iterable[Tool], room: int, size: Callable[[Tool], int]) -> Iterator[Tool]:
    for tool in wanted:
        if (cost := size(tool)) <= room:
            room -= cost
            yield tool
