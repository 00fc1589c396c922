"""Runs a GGUF model in a child process, which starts on first use and stops when it has been idle."""

import asyncio
import json
import os
import re
import secrets
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import urlsplit

from willdo.core.errors import Unavailable
from willdo.core.home import Home
from willdo.core.timeouts import awake_timeout
from willdo.models.local.names import is_ready, model_path, require_local_extra
from willdo.models.provider import EndpointAddress

DEFAULT_WINDOW = 8_192
DEFAULT_IDLE_SECONDS = 900

CHILD = Path(__file__).with_name("child.py")
LOAD_SECONDS = 600
LOG_BYTES = 1_000_000
LOG_PREFIX = re.compile(r"^[\d.]+ [EW] \w+: ")


class LocalEngines:
    """Holds one engine for each local model, however many tiers use it."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._engines: dict[tuple[str, int | None], LocalEngine] = {}

    def get(self, model: str, window: int | None) -> "LocalEngine":
        if not is_ready(model, self._home.models):
            raise Unavailable(f"The local model {model} is not on this machine yet. Run `willdo setup`.")
        if (model, window) not in self._engines:
            path, log = model_path(model, self._home.models), self._home.folder / "engine.log"
            self._engines[model, window] = LocalEngine(path, log_path=log, window=window)
        return self._engines[model, window]

    async def aclose(self) -> None:
        for engine in self._engines.values():
            await engine.stop()


class LocalEngine:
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
        self._lock = asyncio.Lock()
        self._users = 0
        self._idle_timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[EndpointAddress]:
        """Keep the model loaded for this block. Each start has a new address, so enter for each request."""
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
        async with self._lock:
            self._cancel_idle_timer()
            await self._close_server()

    @property
    def pid(self) -> int | None:
        """The child's process id, or None while the model is not loaded."""
        return self._server.pid if self._server and self._server.alive else None

    async def _live_server(self) -> "ServerProcess":
        async with self._lock:
            if self._server is None or not await self._server.is_usable():
                await self._close_server()
                self._server = await ServerProcess.start(
                    self.model_path, self.window, self.threads, self._log_path
                )
            return self._server

    async def _close_server(self) -> None:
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


class ServerProcess:
    """One child process that runs llama.cpp's server, as its parent sees it."""

    @classmethod
    async def start(cls, model_path: Path, window: int, threads: int, log_path: Path) -> Self:
        require_local_extra("xllamacpp")
        _require_gguf(model_path)
        api_key = secrets.token_urlsafe(32)
        with _open_log(log_path) as log:
            log_start = log.tell()
            # In a session of its own, Ctrl-C reaches only the parent, which decides when the child ends.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", CHILD),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        settings = {"model_path": str(model_path), "api_key": api_key, "window": window, "threads": threads}
        assert process.stdin
        process.stdin.write(json.dumps(settings).encode() + b"\n")
        return cls(process, api_key, log_path, log_start)

    def __init__(
        self, process: asyncio.subprocess.Process, api_key: str, log_path: Path, log_start: int
    ) -> None:
        self.pid = process.pid
        self._process = process
        self._api_key = api_key
        self._log_path = log_path
        self._log_start = log_start
        self._killed = False
        self._loading = asyncio.create_task(self._load())

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.returncode is None

    async def is_usable(self) -> bool:
        """A request fails from a crash before the child's exit is reported, so this tries to connect."""
        if (
            self.alive
            and self._loading.done()
            and isinstance(address := self._loading.result(), EndpointAddress)
        ):
            return await _is_listening(address)
        return self.alive

    async def address(self) -> EndpointAddress:
        """Wait for the model to load. A caller who gives up leaves it loading for the others."""
        outcome = await asyncio.shield(self._loading)
        if isinstance(outcome, EndpointAddress):
            return outcome
        raise Unavailable(f"The local model did not start: {outcome} Its log is {self._log_path}.")

    def kill(self) -> None:
        """The server keeps nothing worth saving, so it gets no chance to shut down."""
        self._killed = True
        with suppress(ProcessLookupError):
            self._process.kill()

    async def close(self) -> None:
        self.kill()
        await asyncio.wait([self._loading])
        await self._process.wait()

    async def _load(self) -> EndpointAddress | str:
        """Returns the server's address, or the reason why it did not start."""
        assert self._process.stdout
        try:
            async with awake_timeout(LOAD_SECONDS):
                if line := await self._process.stdout.readline():
                    return EndpointAddress(f"{line.decode().strip()}/v1", self._api_key)
                return self._cause(await self._process.wait())
        except TimeoutError:
            self.kill()
            return f"it was still loading after {LOAD_SECONDS} seconds. Try a smaller model."

    def _cause(self, exit_code: int) -> str:
        if self._killed:
            return "it was stopped while it loaded."
        if exit_code == -signal.SIGILL:
            return "this processor lacks instructions that the engine needs. Use Ollama or another endpoint."
        if exit_code == -getattr(signal, "SIGKILL", 9):
            return "it was killed, most likely for want of memory. Try a smaller model or window."
        output = self._log_path.read_bytes()[self._log_start :].decode(errors="replace")
        if "libgomp" in output:
            return "the OpenMP library is missing. Install it, as with `apt install libgomp1`."
        errors = [line for line in output.splitlines() if "error" in line.lower()]
        detail = LOG_PREFIX.sub("", errors[0])[:300] if errors else f"exit code {exit_code}"
        return f"{detail}. If the file is damaged, delete it and run `willdo setup`."


async def _is_listening(address: EndpointAddress) -> bool:
    url = urlsplit(address.base_url)
    try:
        _, connection = await asyncio.open_connection(url.hostname, url.port)
    except ConnectionError:
        return False
    connection.close()
    return True


def _require_gguf(model_path: Path) -> None:
    try:
        with model_path.open("rb") as stream:
            magic = stream.read(4)
    except OSError as error:
        raise Unavailable(
            f"Cannot read the local model at {model_path} ({error.strerror}). Run `willdo setup` to fetch it."
        ) from error
    if magic != b"GGUF":
        raise Unavailable(f"{model_path} is not a GGUF file. Run `willdo setup` to choose a model.")


def _open_log(path: Path) -> BinaryIO:
    """Append, so that the reason for a crash outlives the restart."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > LOG_BYTES:
        path.replace(path.with_name(path.name + ".old"))
    return path.open("ab")
