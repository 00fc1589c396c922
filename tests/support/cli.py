"""The real `willdo` command, in a process of its own."""

import asyncio
import json
import os
import subprocess
import sys
from dataclasses import dataclass

from tests.support.client import PATIENCE

COMMAND = [sys.executable, "-m", "willdo"]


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
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("WILLDO_", "OPENAI_"))
        }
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
