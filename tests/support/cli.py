"""The real `willdo` command, in a process of its own."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from tests.support.client import PATIENCE, eventually

COMMAND = [sys.executable, "-m", "willdo"]
# Compiling at every start would be most of what these tests cost.
_NOT_INHERITED = ("WILLDO_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\r")
# Makes the terminal the command's own, as a shell does, so that Ctrl-C reaches it.
_IN_TERMINAL = """
import os, signal, sys
os.login_tty(0)
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, home, environment=None):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.environment = inherited | {"WILLDO_HOME": str(home), "BROWSER": "true"} | (environment or {})

    @classmethod
    def of(cls, server):
        """For a started `willdo` or `process` fixture."""
        return cls(server.home.folder, {"WILLDO_URL": server.url, "WILLDO_TOKEN": server.token})

    async def __call__(self, *args, stdin="", status=0, **environment):
        """Runs it with no terminal, and checks its exit status unless that is `None`."""
        done = await asyncio.to_thread(
            subprocess.run,
            [*COMMAND, *map(str, args)],
            input=stdin,
            env=self.environment | environment,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
        return Ran(done.returncode, done.stdout, done.stderr)

    @asynccontextmanager
    async def terminal(self, *args, **environment):
        """Runs it in a pseudo-terminal."""
        ours, theirs = os.openpty()
        looks = {"TERM": "xterm", "COLUMNS": "120", "LINES": "40", "PROMPT_TOOLKIT_NO_CPR": "1"}
        command = [sys.executable, "-c", _IN_TERMINAL, *COMMAND, *map(str, args)]
        with subprocess.Popen(command, stdin=theirs, env=self.environment | looks | environment) as child:
            os.set_blocking(ours, False)
            try:
                yield Terminal(child, ours)
            finally:
                child.kill()
                os.close(ours)
                os.close(theirs)


class Terminal:
    def __init__(self, child, descriptor):
        self.raw = b""
        self._child = child
        self._descriptor = descriptor
        self._seen = 0

    @property
    def text(self):
        """All that has been printed, without colours and movements."""
        with suppress(BlockingIOError):
            while more := os.read(self._descriptor, 65_536):
                self.raw += more
        return _CONTROLS.sub("", self.raw.decode(errors="replace"))

    def types(self, keys):
        os.write(self._descriptor, keys.encode())

    async def sees(self, text):
        """Waits for this text to come after whatever was last seen."""
        await eventually(lambda: self._child.poll() is not None or text in self.text[self._seen :])
        assert text in self.text[self._seen :], self.text
        self._seen = self.text.index(text, self._seen) + len(text)

    async def status(self):
        await eventually(lambda: self.text is not None and self._child.poll() is not None)
        assert "Traceback (most recent call last)" not in self.text, self.text
        return self._child.returncode
