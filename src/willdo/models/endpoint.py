"""Where a model is served, and what that place says about itself."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from willdo.core.clock import Clock
from willdo.core.errors import EndpointError, InvalidInput, ModelError, Unavailable
from willdo.core.home import Home
from willdo.models.abilities import Abilities, chat_models, find_abilities
from willdo.models.faults import Refusal, Unreachable, explain
from willdo.models.tiers import Target
from willdo.models.transport import Address, Transport

if TYPE_CHECKING:
    from willdo.models.local import Engine

_PATIENCE_SECONDS = 1


class Engines:
    """One embedded engine for each local model, however many tiers use it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._engines: dict[tuple[str, int | None], Engine] = {}

    def get(self, model: str, window: int | None) -> "Engine":
        from willdo.models import local

        if not local.is_ready(model, self._home.models):
            raise Unavailable(f"The local model {model} is not on this machine yet. Run `willdo setup`.")
        if (model, window) not in self._engines:
            path, log = local.model_path(model, self._home.models), self._home.folder / "engine.log"
            self._engines[model, window] = local.Engine(path, log_path=log, window=window)
        return self._engines[model, window]

    async def aclose(self) -> None:
        for engine in self._engines.values():
            await engine.stop()


class Endpoint:
    def __init__(self, target: Target, transport: Transport, engines: Engines, clock: Clock) -> None:
        self.abilities = Abilities()
        self._target, self._transport, self._engines, self._clock = target, transport, engines, clock
        self._probe: asyncio.Task[Exception | None] | None = None
        self._patient_until = 0.0
        self._has_replied = False

    @property
    def model(self) -> str | None:
        return self._target.settings.name or self.abilities.model

    @asynccontextmanager
    async def address(self) -> AsyncIterator[Address]:
        settings = self._target.settings
        if settings.base_url:
            yield Address(
                settings.base_url, settings.api_key.get_secret_value() if settings.api_key else None
            )
        else:
            try:
                async with self._engines.get(settings.local or "", settings.window).serving() as served:
                    yield Address(served.base_url, served.api_key)
            except (Unavailable, InvalidInput) as error:
                raise EndpointError(str(error)) from error

    async def learn(self) -> None:
        """Asks once. A request that can do without the answer waits for it only briefly."""
        probe = self._probe or self._start_probe()
        if self.model and self._target.settings.base_url:
            await self._wait_briefly()
        elif failure := await asyncio.shield(probe):
            raise failure
        elif not self.model:
            self._probe = None
            raise ModelError(f"{self._target.endpoint} lists no model. Set {self._target.name_setting}.")

    async def glance(self) -> None:
        """Learns about a model that may never be needed, so starts no engine and does not ask twice."""
        if self._target.settings.base_url and not self._patient_until:
            self._start_probe()
        await self._wait_briefly()

    async def names(self) -> list[str]:
        try:
            async with self.address() as address:
                return chat_models(await self._transport.page(address, "models"))
        except (Refusal, Unreachable) as fault:
            raise explain(fault, self._target, self._clock()) from None

    def replied(self) -> None:
        if not self._has_replied and not self.abilities.loaded:
            self._probe = None
        self._has_replied = True

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()

    def _start_probe(self) -> asyncio.Task[Exception | None]:
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS
        self._probe = asyncio.create_task(self._ask())
        return self._probe

    async def _wait_briefly(self) -> None:
        if self._probe and not self._probe.done() and (left := self._patient_until - time.monotonic()) > 0:
            await asyncio.wait([self._probe], timeout=left)

    async def _ask(self) -> Exception | None:
        """An endpoint that was down has not been asked, unless it fails even though it gives replies."""
        try:
            async with self.address() as address:
                self.abilities = await find_abilities(self._transport, address, self._target.settings.name)
        except Exception as error:
            if not self._has_replied:
                self._probe = None
            return (
                explain(error, self._target, self._clock())
                if isinstance(error, Refusal | Unreachable)
                else error
            )
        return None
