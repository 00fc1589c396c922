"""Which tools a model is shown for a request, within a budget of tokens."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from willdo.tools.schemas import subschemas
from willdo.tools.tool import FIND_TOOLS, Audience, Effect, Tool, Visibility
from willdo.tools.words import terms

_SMALL_BUDGET = 5_000
"""A model with less room for tools than this is a small one, which each needless tool slows and misleads."""
_MATCHES = 30
_MATCHES_ON_A_SMALL_BUDGET = 8
_FILLERS = 30
_LARGEST_FAMILY = 6
_BATCH = 2
# These tell nothing of what a field holds: `site_name` and `list_sites` are both about a site.
_GENERIC = "get list find show id name number type value data text result"


@dataclass(frozen=True)
class Budget:
    tokens: int
    size: Callable[[Tool], int]
    most_tools: float

    def holds(self, tools: Sequence[Tool]) -> bool:
        room = self.tokens
        return len(tools) <= self.most_tools and all((room := room - self.size(one)) >= 0 for one in tools)

    def filled(self, given: Sequence[Tool], wanted: Iterable[Tool]) -> list[Tool]:
        """All of the given tools, and each wanted one for which there is still room."""
        tools, room = {tool.name: tool for tool in given}, self.tokens - sum(map(self.size, given))
        for tool in wanted:
            if tool.name not in tools and len(tools) < self.most_tools and (cost := self.size(tool)) <= room:
                tools[tool.name] = tool
                room -= cost
        return list(tools.values())


class Selector:
    """Everything that grows with the number of tools is worked out once, here."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._generic = frozenset(terms(_GENERIC))
        self._places = {tool.name: place for place, tool in enumerate(tools)}
        self._groups: dict[tuple[Audience, Visibility], list[Tool]] = defaultdict(list)
        self._families: dict[str, list[Tool]] = defaultdict(list)
        self._producers: dict[tuple[str, frozenset[str]], Tool] = {}
        for tool in tools:
            for audience in tool.audiences:
                self._groups[audience, tool.visibility].append(tool)
            self._families[_family(tool)].append(tool)
            for product in self._products(tool):
                self._producers.setdefault((_family(tool), product), tool)
                self._producers.setdefault(("", product), tool)

    def everything(self, audience: Audience, budget: Budget) -> list[Tool] | None:
        """Every tool, if that is sensible. There is then nothing for `find_tools` to find."""
        always = [tool for tool in self._groups[audience, Visibility.ALWAYS] if tool.name != FIND_TOOLS]
        others = self._groups[audience, Visibility.WHEN_ROOM]
        if _is_small(audience, budget) or len(others) > budget.most_tools:
            return None
        return tools if budget.holds(tools := always + others) else None

    def select(
        self,
        audience: Audience,
        budget: Budget,
        matches: Sequence[Tool],
        used: Sequence[str] = (),
        shown: Sequence[str] = (),
    ) -> list[Tool]:
        """The tools that the thread has `used`, latest first, and the request's `matches`, best first.

        What was `shown` at the thread's last turn stays as it was, while there is room. Tools come before
        the thread in a prompt, so at each change a local model reads it all again.
        """
        is_small = _is_small(audience, budget)
        always = self._groups[audience, Visibility.ALWAYS]
        matches = _optional(matches, audience)[: _MATCHES_ON_A_SMALL_BUDGET if is_small else _MATCHES]
        own = _optional(self._with_families(self._named(used), matches), audience)
        likely = _optional(self._with_producers(matches), audience)
        # The two take turns, so that neither a long thread nor a long request crowds the other out.
        needed = budget.filled(always, filter(None, chain(*zip_longest(own, likely))))
        earlier = [tool for tool in self._named(shown) if audience in tool.audiences]
        if earlier and budget.holds(kept := _once(earlier + needed)):
            return kept
        fillers = [] if is_small else self._groups[audience, Visibility.WHEN_ROOM][:_FILLERS]
        chosen = budget.filled(needed, fillers)[len(always) :]
        return always + sorted(chosen, key=lambda tool: self._places[tool.name])

    def _named(self, names: Iterable[str]) -> list[Tool]:
        return [self._tools[self._places[name]] for name in names if name in self._places]

    def _with_families(self, used: list[Tool], matches: Sequence[Tool]) -> list[Tool]:
        """A follow-up such as "move it" seldom names its subject, and needs a tool beside the one used."""
        families = (self._families[name] for name in dict.fromkeys(map(_family, used)))
        relatives = [tool for family in families if len(family) <= _LARGEST_FAMILY for tool in family]
        return [*used, *(tool for tool in matches if tool in relatives), *relatives]

    def _with_producers(self, likely: Sequence[Tool]) -> Iterator[Tool]:
        """A few tools, then the tools that make their inputs, then the next few."""
        for start in range(0, len(likely), _BATCH):
            batch = likely[start : start + _BATCH]
            yield from batch
            yield from (one for tool in batch for one in self._suppliers(tool))

    def _suppliers(self, tool: Tool) -> Iterator[Tool]:
        for parameter in tool.parameters.get("required", ()):
            need = self._topic(parameter)
            if producer := self._producers.get((_family(tool), need)) or self._producers.get(("", need)):
                yield producer

    def _products(self, tool: Tool) -> list[frozenset[str]]:
        """Its output's fields and, as few servers declare those, what a reader is named for: `list_sites`."""
        fields = [name for part in subschemas(tool.output) for name in part.get("properties", ())]
        fields += [tool.name.split(".", 1)[-1]] if tool.effect is Effect.READ_ONLY or not tool.output else []
        inputs = [self._topic(parameter) for parameter in tool.parameters.get("required", ())]
        return [topic for topic in map(self._topic, fields) if topic and topic not in inputs]

    def _topic(self, name: str) -> frozenset[str]:
        return frozenset(terms(name)) - self._generic


def _is_small(audience: Audience, budget: Budget) -> bool:
    """A planner sets its own budget, and has no `find_tools` to make up for what is left out."""
    return audience is not Audience.PLAN and budget.tokens < _SMALL_BUDGET


def _family(tool: Tool) -> str:
    return tool.family or tool.name.partition(".")[0]


def _optional(tools: Iterable[Tool], audience: Audience) -> list[Tool]:
    return _once(
        one for one in tools if audience in one.audiences and one.visibility is not Visibility.ALWAYS
    )


def _once(tools: Iterable[Tool]) -> list[Tool]:
    return list({tool.name: tool for tool in tools}.values())
