"""A home's server process: finding, starting and stopping it.

The lock that a server holds is the only proof that it lives. An address or a process id can outlast it, and
come to belong to something else.
"""

import fcntl
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from willdo.cli.exits import Exit
from willdo.cli.output import Json, note
from willdo.core.errors import InvalidInput, Unavailable
from willdo.core.home import Home

START_SECONDS = 120
STOP_SECONDS = 40
# -P keeps the working folder out of the import path.
SERVE = [sys.executable, "-P", "-m", "willdo", "serve", "--any-port"]


def find(home: Home) -> Json:
    """What the server wrote in `server.json`, or `None` unless one is taking requests."""
    try:
        return json.loads(home.server_file.read_bytes()) if _is_locked(home) else None
    except (FileNotFoundError, ValueError):
        return None


def start(home: Home, flags: Sequence[str] = ()) -> Json:
    """Returns as `find` does, once it is ready. Of several commands at once, one starts it."""
    home.create()
    with (home.folder / "start.lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if server := settled(home):
            return server
        server = _launch(home, flags)
    note(f"Started willdo in the background at {server['url']}. `willdo stop` ends it.", dim=True)
    return server


def stop(home: Home) -> bool:
    """False if it was not running. Its runs are kept, and go on at the next start."""
    if not (server := settled(home)):
        return False
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(server["pid"], number)
        if _wait(lambda: not _is_locked(home) or find(home) not in (None, server), STOP_SECONDS):
            return True
    raise Unavailable(f"willdo (process {server['pid']}) does not stop. See `willdo logs`.")


def settled(home: Home) -> Json:
    """As `find`, after waiting for a server that is on its way up or down."""
    if not _wait(lambda: not _is_locked(home) or find(home), START_SECONDS):
        raise Unavailable(f"A process holds {home.lock} and takes no requests. See `willdo logs`.")
    return find(home)


def _launch(home: Home, flags: Sequence[str]) -> Json:
    import subprocess

    home.server_file.unlink(missing_ok=True)
    # MCP servers inherit the working folder, so it must not be the one that holds the token.
    home.workspace.mkdir(exist_ok=True)
    with home.log.open("a+b") as log:
        beginning = log.tell()
        child = subprocess.Popen(
            [*SERVE, *flags],
            cwd=home.workspace,
            env=os.environ | {"WILLDO_HOME": str(home.folder)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        if not _wait(lambda: child.poll() is not None or find(home), START_SECONDS):
            child.kill()
            raise Unavailable(f"willdo was not ready after {START_SECONDS} seconds. See `willdo logs`.")
        if server := settled(home):
            return server
        log.seek(beginning)
        printed = [line for line in log.read().decode(errors="replace").splitlines() if line[:2] != '{"']
    kind = InvalidInput if child.returncode == Exit.INVALID else Unavailable
    cause = printed if kind is InvalidInput else [*printed[-3:], "`willdo logs` may say more."]
    raise kind("willdo could not start. " + "\n".join(cause))


def _is_locked(home: Home) -> bool:
    try:
        with home.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _wait(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
