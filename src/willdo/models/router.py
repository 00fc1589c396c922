"""The two tiers, as the settings in force describe them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from willdo.core.clock import Clock, wall_clock
from willdo.core.config import Config
from willdo.core.errors import InvalidInput, ModelError, NoModel, WilldoError
from willdo.core.messages import Message, Role
from willdo.core.model import Model, OnDelta, Reply, Request, Tier, ToolSpec
from willdo.core.prompts import Prompts
from willdo.core.settings import Settings
from willdo.core.settings.models import ModelSettings
from willdo.core.values import Record
from willdo.models.client import Client
from willdo.models.endpoint import Endpoint, Engines
from willdo.models.routing import Sleep, routed
from willdo.models.slots import Slots, first_free
from willdo.models.tiers import Target, target, targets
from willdo.models.transport import Transport

SharedSlots: TypeAlias = Callable[[str, int, bool], AbstractAsyncContextManager[object]]
ASSUMED_WINDOW = 32_768
ASSUMED_SLOTS = 256


class TierStatus(Record):
    model: str | None
    base_url: str | None
    """None for the embedded engine."""
    slots: int
    busy: int
    resting: bool
    window: int | None
    """None until it is set or learned."""
    native_tools: bool


class Trial(Record):
    """How a test completion went."""

    ok: bool
    seconds: float
    model: str | None = None
    window: int | None = None
    native_tools: bool | None = None
    cause: str | None = None


class Router:
    def __init__(self, config: Config, *, clock: Clock = wall_clock, sleep: Sleep = asyncio.sleep) -> None:
        self.shared_slots: SharedSlots | None = None
        """Entered around each request with `(endpoint, slots, urgent)`, so that nodes can share slots."""
        self._config, self._clock, self._sleep = config, clock, sleep
        self._transport, self._engines = Transport(), Engines(config.home)
        self._slots: defaultdict[str, Slots] = defaultdict(Slots)
        self._settings: Settings | None = None
        self._clients: dict[Tier, Client] = {}

    def model(self, tier: Tier, *, urgent: bool) -> Model:
        """`urgent` means that a person is waiting."""
        return _TierModel(self, tier, urgent)

    @property
    def configured(self) -> bool:
        return bool(self._tiers())

    def status(self) -> dict[Tier, TierStatus]:
        return {
            tier: TierStatus(
                model=client.model,
                base_url=client.target.settings.base_url and client.target.endpoint,
                slots=self._slot_count(client),
                busy=self._slots[client.target.endpoint].busy,
                resting=client.breaker.resting,
                window=client.window,
                native_tools=client.native_tools,
            )
            for tier, client in self._tiers().items()
        }

    async def test(self, model: Tier | ModelSettings) -> Trial:
        """One completion from this very model, with no fallback and no waiting for it to come up."""
        started = time.monotonic()
        client = self._trial_client(model)
        try:
            if not client:
                raise NoModel
            async with self._slot([client], urgent=True):
                await client.reply(_GREETING, None)
            await client.endpoint.learn()
        except WilldoError as error:
            return Trial(ok=False, seconds=time.monotonic() - started, cause=str(error))
        client.breaker.succeeded()
        seconds = time.monotonic() - started
        return Trial(
            ok=True,
            seconds=seconds,
            model=client.model,
            window=client.window,
            native_tools=client.native_tools,
        )

    async def names(self, model: ModelSettings) -> list[str]:
        """The models that an endpoint lists, whether or not it is in use. Costs no tokens."""
        if not model.base_url:
            raise InvalidInput("Give the endpoint's address, such as http://localhost:11434/v1.")
        return await self._client(Target(model)).endpoint.names()

    async def aclose(self) -> None:
        for client in self._clients.values():
            client.endpoint.close()
        await self._engines.aclose()
        await self._transport.aclose()

    async def _reply(self, tier: Tier, urgent: bool, request: Request, on_delta: OnDelta | None) -> Reply:
        own = self._own(tier)
        others = [one for one in self._clients.values() if one.target.may_stand_in_for(own.target)]
        clients = list(dict.fromkeys([own, *others]))
        return await routed(request, on_delta, clients, partial(self._slot, urgent=urgent), self._sleep)

    async def _window(self, tier: Tier) -> int:
        client = self._own(tier)
        with suppress(ModelError):  # The reply will tell of it, or the other tier will stand in.
            await client.endpoint.learn()
        return client.window or ASSUMED_WINDOW

    @asynccontextmanager
    async def _slot(self, clients: list[Client], *, urgent: bool) -> AsyncIterator[Client]:
        choices = [self._slots[client.target.endpoint] for client in clients]
        for client, slots in zip(clients, choices, strict=True):
            slots.resize(self._slot_count(client))
        async with first_free(choices, urgent=urgent) as slots:
            client, share = clients[choices.index(slots)], self.shared_slots
            async with share(client.target.endpoint, slots.count, urgent) if share else nullcontext():
                yield client

    def _slot_count(self, client: Client) -> int:
        sharing = [
            one for one in (client, *self._clients.values()) if one.target.endpoint == client.target.endpoint
        ]
        stated = [one.target.settings.slots for one in sharing]
        learned = [one.endpoint.abilities.slots if one.target.settings.base_url else 1 for one in sharing]
        return min(filter(None, stated), default=0) or min(filter(None, learned), default=ASSUMED_SLOTS)

    def _own(self, tier: Tier) -> Client:
        if not (clients := self._tiers()):
            raise NoModel
        return clients[tier]

    def _tiers(self) -> dict[Tier, Client]:
        """A model whose settings did not change keeps what was learned about it."""
        if (settings := self._config.settings) is not self._settings:
            known = list(self._clients.values())
            self._settings, self._clients = settings, {}
            for tier, wanted in targets(settings, self._config.from_environment).items():
                candidates = [*self._clients.values(), *known]
                same = (one for one in candidates if one.target.settings == wanted.settings)
                self._clients[tier] = next(same, None) or self._client(wanted)
        return self._clients

    def _trial_client(self, model: Tier | ModelSettings) -> Client | None:
        if not isinstance(model, ModelSettings):
            return self._tiers().get(model)
        wanted = target(model)
        return self._client(wanted) if wanted else None

    def _client(self, wanted: Target) -> Client:
        endpoint = Endpoint(wanted, self._transport, self._engines, self._clock)
        return Client(wanted, endpoint, self._transport, Prompts(self._config.home.prompts), self._clock)


@dataclass(frozen=True)
class _TierModel:
    router: Router
    tier: Tier
    urgent: bool

    async def window(self) -> int:
        return await self.router._window(self.tier)

    async def reply(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        return await self.router._reply(self.tier, self.urgent, request, on_delta)


# The tool is there so that an endpoint without tool support refuses it now.
_GREETING = Request(
    key="test",
    purpose="test",
    system="",
    messages=[Message(id="test", role=Role.USER, text="Say hello.")],
    tools=[ToolSpec("now", "Tell the time.", {})],
    max_tokens=1024,
)
