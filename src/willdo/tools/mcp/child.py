"""A stdio server's process: what it inherits, where its errors go, and that it never outlives willdo."""

import os
import secrets
import shlex
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters, stdio_client

from willdo.core.errors import Unavailable
from willdo.tools.mcp.entry import Program

_LOG_BYTES = 5_000_000
_START_MARK = "--- started by willdo ---"
_INHERITED = (
    *("LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
"""Beside the SDK's PATH, HOME and the like. Nothing else is passed on, so no key is."""

# The shell leaves a guard behind and becomes the server. The guard reads from a pipe that only willdo writes
# to, so it wakes however willdo ends, and then ends the server's process group. The pipe is first opened for
# both reading and writing because that cannot block.
_LAUNCH = """
exec 3<>"$1" 4<"$1" 3>&-
command -p rm -f "$1"
shift
(/bin/sh -c 'trap "" TERM; read _; kill -s TERM -- "-$0" && command -p sleep 2 && kill -s KILL -- "-$0"' $$ \
    <&4 >/dev/null 2>&1 &)
exec "$@" 4<&-
"""


@asynccontextmanager
async def run_child(program: Program, log: Path) -> AsyncIterator[Any]:
    """The streams to and from the running program."""
    command_line = _command_line(program)
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | dict(program.env)
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _guarded(command_line) as (command, *args), log.open("a") as errors:
        if errors.tell() > _LOG_BYTES:
            errors.truncate(0)
        print(_START_MARK, file=errors, flush=True)
        parameters = StdioServerParameters(command=command, args=args, env=env, cwd=program.cwd)
        async with stdio_client(parameters, errors) as streams:
            yield streams


def last_words(log: Path) -> str:
    """The last lines that the program wrote to standard error since it was started."""
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4_000, 0))
        text = file.read().decode(errors="replace").rpartition(_START_MARK)[2]
    return "\n".join(text.strip().splitlines()[-5:])


def _command_line(program: Program) -> list[str]:
    if program.cwd and not Path(program.cwd).is_dir():
        raise Unavailable(f"Its cwd, {program.cwd}, is not a folder. Mend it in mcp.json.")
    if _exists(program.command, program):
        return [program.command, *program.args]
    # Some hosts take a whole command line as the command.
    words = shlex.split(program.command)
    if words and _exists(words[0], program):
        return [*words, *program.args]
    raise Unavailable(
        f"There is no program {program.command}. Install it and run `willdo restart`, "
        "or give its full path in mcp.json."
    )


def _exists(command: str, program: Program) -> bool:
    place = Path(program.cwd or ".", command).absolute() if os.sep in command else command
    return shutil.which(str(place), path=program.env.get("PATH")) is not None


@contextmanager
def _guarded(command_line: list[str]) -> Iterator[list[str]]:
    if sys.platform == "win32":
        yield command_line  # There the SDK's job object does the same.
        return
    pipe = Path(tempfile.gettempdir(), f"willdo-{secrets.token_hex(8)}")
    os.mkfifo(pipe, 0o600)
    lifeline = os.open(pipe, os.O_RDWR)
    try:
        yield ["/bin/sh", "-c", _LAUNCH, "sh", str(pipe), *command_line]
    finally:
        os.close(lifeline)
        pipe.unlink(missing_ok=True)
