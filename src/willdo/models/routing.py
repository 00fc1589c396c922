"""Takes one request to a model that is up and has a slot, waiting and trying again where that can help."""

import logging
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TypeAlias

from willdo.core.errors import EndpointError, ModelError, ModelUnavailable
from willdo.core.model import OnDelta, Reply, Request, estimate_tokens
from willdo.models.client import Client
from willdo.models.reading.relay import Relay
from willdo.models.writing.fitting import tokens

log = logging.getLogger(__name__)

Sleep: TypeAlias = Callable[[float], Awaitable[None]]
TakeSlot: TypeAlias = Callable[[list[Client]], AbstractAsyncContextManager[Client]]
_FIRST_BACKOFF_SECONDS = 0.5


async def routed(
    request: Request, on_delta: OnDelta | None, clients: list[Client], take_slot: TakeSlot, sleep: Sleep
) -> Reply:
    """The first client is the tier's own. Its error is the one shown, and no slot is held while waiting."""
    own, relay = clients[0], Relay(on_delta) if on_delta else None
    with suppress(ModelError):
        await own.endpoint.learn()
    for other in clients[1:]:
        await other.endpoint.glance()
    left = [client for client in clients if client is own or _can_stand_in(client, own, request)]
    tries: Counter[Client] = Counter()
    errors: dict[Client, ModelError] = {}
    while left:
        choices = _best(left, tries)
        if tried := tries[choices[0]]:
            await sleep(_wait(errors[choices[0]], tried))
            choices = choices[:1]
        async with take_slot(choices) as client:
            try:
                reply = await client.reply(request, relay)
            except ModelError as error:
                if client is own and not isinstance(error, EndpointError):
                    raise
                errors[client] = error
            else:
                client.breaker.succeeded()
                return reply
        log.warning("%s", errors[client])
        client.breaker.failed()
        tries[client] += 1
        if tries[client] > 3 or not getattr(errors[client], "retry_now", False):
            left.remove(client)
    raise errors[own]


def _can_stand_in(other: Client, own: Client, request: Request) -> bool:
    """A smaller model must not be handed a request that it would have to cut."""
    if not other.window or (own.window and own.window <= other.window):
        return True
    return estimate_tokens(request.system) + tokens(request.messages) <= other.window * 3 // 4


def _best(clients: list[Client], tries: Counter[Client]) -> list[Client]:
    """A resting model is still tried when there is no other."""
    ranks = [(tries[client], client.breaker.resting) for client in clients]
    return [client for client, rank in zip(clients, ranks, strict=True) if rank == min(ranks)]


def _wait(error: ModelError, tried: int) -> float:
    if isinstance(error, ModelUnavailable) and error.retry_after is not None:
        return error.retry_after
    return _FIRST_BACKOFF_SECONDS * 2.0 ** (tried - 1) * random.uniform(0.75, 1.25)
