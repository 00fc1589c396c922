"""A run's toolbox waits out a database outage, which a plan would otherwise store as its own failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from willdo.store.connect import retry_outages
from willdo.tools.catalogue import CatalogueToolbox
from willdo.tools.tool import Audience, Tool, Toolbox


@dataclass(frozen=True)
class Patient:
    tools: CatalogueToolbox

    async def find(self, name: str) -> Tool:
        return await retry_outages(lambda: self.tools.find(name))

    async def all(self) -> Sequence[Tool]:
        return await retry_outages(self.tools.all)

    async def select(
        self, request: str, tokens: int, size: Callable[[Tool], int] | None = None
    ) -> list[Tool]:
        return await retry_outages(lambda: self.tools.select(request, tokens, size))

    async def missing(self) -> list[str]:
        return await self.tools.missing()

    def denies(self, name: str) -> bool:
        return self.tools.denies(name)

    def for_audience(self, audience: Audience) -> Toolbox:
        return Patient(self.tools.for_audience(audience))
