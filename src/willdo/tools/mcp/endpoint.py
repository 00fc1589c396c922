"""A server at a URL, over streamable HTTP or the older SSE transport."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from willdo.core.limits import RESULT_CHARACTERS
from willdo.tools.mcp.entry import Endpoint
from willdo.tools.mcp.sign_in import SignIn

_EVENT_BYTES = 4 * RESULT_CHARACTERS


@asynccontextmanager
async def reach_endpoint(
    endpoint: Endpoint, sign_in: SignIn, on_response: Callable[[httpx2.Response], Awaitable[None]]
) -> AsyncIterator[Any]:
    """The streams to and from the server."""
    url, headers = endpoint.url, dict(endpoint.headers)
    has_credentials = "authorization" in map(str.lower, headers) or httpx2.URL(url).userinfo
    auth = None if has_credentials else sign_in.auth(url)
    if auth:
        await sign_in.guard_tokens(url)
    if endpoint.is_sse:
        older = sse_client(url, headers, auth=auth, sse_read_timeout=86_400, max_sse_event_size=_EVENT_BYTES)
        async with older as streams:
            yield streams
        return
    http = httpx2.AsyncClient(
        headers=headers,
        auth=auth,
        # The call path holds the deadline, and pauses it while a person is being asked.
        timeout=httpx2.Timeout(30, read=None, pool=None),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [on_response]},
    )
    transport = streamable_http_client(
        url, http_client=http, max_sse_event_size=_EVENT_BYTES, keep_open_on_network_error=True
    )
    async with http, transport as streams:
        yield streams
