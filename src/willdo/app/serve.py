"""The server process of a home."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Callable

import uvloop
from filelock import FileLock, Timeout

from willdo import __version__
from willdo.app import build
from willdo.app.listening import address_of, bind, listening
from willdo.core.config import Config
from willdo.core.errors import Conflict
from willdo.core.home import Home, write_private
from willdo.core.logs import log_to_standard_error


def serve(home: Home, host: str | None, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Until SIGTERM or SIGINT. `server.json` in the home says where it listens."""
    log_to_standard_error()
    home.create()
    config = Config(home)
    settings = config.settings.server
    try:
        with (
            FileLock(home.lock, timeout=0),
            bind(host or settings.host, settings.port if port is None else port) as listener,
        ):
            uvloop.run(_serve(config, listener, on_ready))
    except Timeout:
        raise Conflict(f"A server is already running for {home.folder}. See `willdo status`.") from None


async def _serve(config: Config, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    stop, address = asyncio.Event(), address_of(listener)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        async with listening(build(config, address), listener):
            write_private(
                config.home.server_file,
                json.dumps({"url": address, "pid": os.getpid(), "version": __version__}),
            )
            on_ready(address)
            await stop.wait()
    finally:
        config.home.server_file.unlink(missing_ok=True)
