"""One life of the engine's child process, seen from the parent."""

import asyncio
import json
import re
import secrets
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import urlsplit

from willdo.core.errors import Unavailable
from willdo.models.local.extra import require

CHILD = Path(__file__).with_name("child.py")
LOAD_SECONDS = 600
LOG_BYTES = 1_000_000
LOG_PREFIX = re.compile(r"^[\d.]+ [EW] \w+: ")


@dataclass(frozen=True)
class Address:
    base_url: str
    """An OpenAI-compatible endpoint on loopback, ending in `/v1`."""
    api_key: str = field(repr=False)


class ServerProcess:
    @classmethod
    async def start(cls, model_path: Path, window: int, threads: int, log_path: Path) -> Self:
        require("xllamacpp")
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
        """A request hears of a crash before the exit is reported, so its retry needs a fresher answer."""
        if self.alive and self._loading.done() and isinstance(address := self._loading.result(), Address):
            return await _is_listening(address)
        return self.alive

    async def address(self) -> Address:
        """Wait for the model to load. A caller who gives up leaves it loading for the others."""
        outcome = await asyncio.shield(self._loading)
        if isinstance(outcome, Address):
            return outcome
        raise Unavailable(f"The local model did not start: {outcome} Its log is {self._log_path}.")

    def kill(self) -> None:
        """The server keeps nothing worth saving, so it is not asked first."""
        self._killed = True
        with suppress(ProcessLookupError):
            self._process.kill()

    async def close(self) -> None:
        self.kill()
        await asyncio.wait([self._loading])
        await self._process.wait()

    async def _load(self) -> Address | str:
        """The address, or why there is none."""
        assert self._process.stdout
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                if line := await self._process.stdout.readline():
                    return Address(f"{line.decode().strip()}/v1", self._api_key)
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
        said = self._log_path.read_bytes()[self._log_start :].decode(errors="replace")
        if "libgomp" in said:
            return "the OpenMP library is missing. Install it, as with `apt install libgomp1`."
        errors = [line for line in said.splitlines() if "error" in line.lower()]
        detail = LOG_PREFIX.sub("", errors[0])[:300] if errors else f"exit code {exit_code}"
        return f"{detail}. If the file is damaged, delete it and run `willdo setup`."


async def _is_listening(address: Address) -> bool:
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
