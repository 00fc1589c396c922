"""Run a GGUF model in a child process, only while it is wanted."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from willdo.models.local.process import Address, ServerProcess

DEFAULT_WINDOW = 8_192
DEFAULT_IDLE_SECONDS = 900


class Engine:
    def __init__(
        self,
        model_path: Path,
        *,
        log_path: Path,
        window: int | None = None,
        threads: int | None = None,
        idle_seconds: float = DEFAULT_IDLE_SECONDS,
    ) -> None:
        self.model_path = model_path
        self.window = window or DEFAULT_WINDOW
        # llama.cpp's threads wait for each other, so one that shares a core slows them all.
        self.threads = threads or max(1, _usable_processors() // 2)
        self._idle_seconds = idle_seconds
        self._log_path = log_path
        self._server: ServerProcess | None = None
        self._changing = asyncio.Lock()
        self._users = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Address]:
        """Keep the model loaded for this block. Each start has its own address, so enter for each request."""
        self._users += 1
        self._cancel_idle_timer()
        try:
            server = await self._live_server()
            yield await server.address()
        finally:
            self._users -= 1
            if self._server and not self._users:
                loop = asyncio.get_running_loop()
                self._idle_timer = loop.call_later(self._idle_seconds, self._server.kill)

    async def stop(self) -> None:
        """Unload the model now, cutting any request. The next use loads it again."""
        async with self._changing:
            self._cancel_idle_timer()
            await self._clear()

    @property
    def pid(self) -> int | None:
        """The child's process id, or None while the model is not loaded."""
        return self._server.pid if self._server and self._server.alive else None

    async def _live_server(self) -> ServerProcess:
        async with self._changing:
            if self._server is None or not await self._server.is_usable():
                await self._clear()
                self._server = await ServerProcess.start(
                    self.model_path, self.window, self.threads, self._log_path
                )
            return self._server

    async def _clear(self) -> None:
        if self._server:
            await self._server.close()
            self._server = None

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()


def _usable_processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
