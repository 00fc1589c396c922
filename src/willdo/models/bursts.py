"""Reading a fast model's stream in bursts, since being woken for a chunk costs more than handling it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from time import perf_counter

_FIRST_READS = 16
_ALREADY_HERE_SECONDS = 0.001
_FAST_SECONDS = 0.015
_REST_SECONDS = 0.03


async def in_bursts(reads: AsyncIterable[bytes]) -> AsyncGenerator[bytes]:
    """A reply's first words are never held back, and nor is a slow model or one that is ahead of us."""
    count, asked_at = 0, perf_counter()
    async for data in reads:
        count, waited = count + 1, perf_counter() - asked_at
        yield data
        if count > _FIRST_READS and _ALREADY_HERE_SECONDS < waited < _FAST_SECONDS:
            await asyncio.sleep(_REST_SECONDS)
        asked_at = perf_counter()
