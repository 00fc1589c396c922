import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.page.needs import node
from tests.support.client import Stream


class OfficialClient:
    """`@ag-ui/client` under Node. It sends its whole history and state each time, as most pages do."""

    def __init__(self, child):
        self._child = child
        self._thread = "thread"

    def open(self, thread):
        """The next run is a fresh client's, as after a reload."""
        self._thread = thread

    async def say(self, text, **fields):
        return await self.run(add={"role": "user", "content": text}, **fields)

    async def run(self, **fields):
        self._child.stdin.write(json.dumps({"thread": self._thread, **fields}).encode() + b"\n")
        self._thread = None
        seen = json.loads(await self._child.stdout.readline())
        stream = Stream(seen["events"])
        assert seen["complaints"] == []
        # The client also accepts a stream that was cut short.
        endings = [kind for kind in stream.types if kind in ("RUN_FINISHED", "RUN_ERROR")]
        assert endings == stream.types[-1:]
        return SimpleNamespace(events=stream, state=seen["state"], messages=seen["messages"])


@pytest.fixture
async def client(willdo):
    child = await asyncio.create_subprocess_exec(
        node(),
        Path(__file__).with_name("driver.mjs"),
        f"{willdo.url}/shared-state-read-write",
        willdo.token,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=2**24,
    )
    yield OfficialClient(child)
    child.kill()
    await child.wait()
