"""The server process of a home."""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

import uvicorn
import uvloop
from filelock import FileLock, Timeout

from willdo import __version__
from willdo.app import App
from willdo.core.config import Config
from willdo.core.errors import Conflict, Unavailable
from willdo.core.home import Home, write_private
from willdo.core.telemetry import Deduplicated, JsonLines, log_to_standard_error
from willdo.runs.worker import DRAIN_SECONDS
from willdo.store import topics

log = logging.getLogger(__name__)

LOG_BYTES = 5_000_000
_PORTS_TRIED = 20


def serve(
    home: Home,
    host: str | None,
    port: int | None,
    on_ready: Callable[[str], None],
    any_port: bool = False,
    facts: Mapping[str, object] | None = None,
) -> None:
    """Until SIGTERM or SIGINT. While it takes requests, `server.json` holds its address and the facts."""
    home.create()
    # The lock is how commands know that a server lives. Each holds it for an instant to find out.
    lock = FileLock(home.lock, timeout=1)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(f"A server is already running for {home.folder}. See `willdo status`.") from None
    try:
        home.server_file.unlink(missing_ok=True)
        _keep_log(home.log)
        if home.restoring.exists():
            from willdo.operations.restore import finish_restore

            log.warning("A restore was interrupted, and is finished now.")
            finish_restore(home)
        config = Config(home)
        with _listener(config, host, port, any_port) as listener:
            uvloop.run(_serve(config, listener, on_ready, facts or {}))
    finally:
        lock.release()


async def _serve(
    config: Config, listener: socket.socket, on_ready: Callable[[str], None], facts: Mapping[str, object]
) -> None:
    stop, address = asyncio.Event(), address_of(listener)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with listening(App(config, address), listener):
        gc.freeze()  # What is here now stays, and going through it again would pause every stream.
        record = {**facts, "url": address, "pid": os.getpid(), "version": __version__}
        log.info("willdo %s is listening at %s.", __version__, address)
        write_private(config.home.server_file, json.dumps(record))
        try:
            on_ready(address)
            await stop.wait()
        finally:
            config.home.server_file.unlink(missing_ok=True)
    log.info("willdo has stopped.")


def _listener(config: Config, host: str | None, port: int | None, any_port: bool) -> socket.socket:
    """A port that was asked for is never swapped. Others go in order, so a home tends to keep its own."""
    settings = config.settings.server
    host = host or settings.host
    if port is not None or "port" in settings.model_fields_set or not any_port:
        return bind(host, settings.port if port is None else port)
    for candidate in range(settings.port, settings.port + _PORTS_TRIED):
        with suppress(Unavailable):
            return bind(host, candidate)
    return bind(host, 0)


def _keep_log(path: Path) -> None:
    """In the home, and on standard error too unless that is the same file."""
    log_to_standard_error()
    file = _LogFile(path)
    file.setFormatter(JsonLines())
    file.addFilter(Deduplicated())
    for logger in (logging.getLogger(), logging.getLogger("dbos")):
        logger.handlers = [file] if file.is_standard_error else [*logger.handlers, file]


class _LogFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        self.is_standard_error = path.exists() and os.path.samestat(path.stat(), os.fstat(2))
        super().__init__(path, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8")

    def _open(self) -> TextIOWrapper:
        stream = super()._open()
        # What is printed, such as a last traceback, must follow the log into each new file.
        for descriptor in (1, 2) if self.is_standard_error else ():
            os.dup2(stream.fileno(), descriptor)
        return stream


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def listening(app: App, listener: socket.socket) -> AsyncIterator[None]:
    """On the way out, streams of turns get time to finish before the runs are handed back."""
    config = uvicorn.Config(
        app.api(),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    # uvicorn would raise the signal again when it is done, and so end the process before runs have drained.
    server.capture_signals = nullcontext  # type: ignore[assignment,method-assign]
    async with app.running():
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            app.db.bus.publish(topics.CLOSING)
            await serving
