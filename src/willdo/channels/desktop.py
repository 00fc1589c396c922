"""Desktop notifications. They are a courtesy with no retry: the inbox is the record."""

import asyncio
import html
import logging
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from willdo.core.values import shorten

log = logging.getLogger(__name__)

SHOWN_AT_ONCE = 3
_LONGEST = 300
_DESKTOP_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
# The text is an argument of the script, never a part of it.
_APPLE_SCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "willdo"\nend run'


class Desktop:
    def __init__(self, environment: Mapping[str, str], platform: str, pause_seconds: float = 10) -> None:
        self._environment = environment
        self._platform = platform
        self._pause_seconds = pause_seconds
        self._texts: list[str] = []
        self._count = 0
        self._has_pending = asyncio.Event()

    def notify(self, texts: Sequence[str]) -> None:
        self._texts = [*self._texts, *texts][:SHOWN_AT_ONCE]
        self._count += len(texts)
        if texts:
            self._has_pending.set()

    async def keep_showing(self) -> None:
        while await self._has_pending.wait():
            self._has_pending.clear()
            texts, more = self._texts, self._count - len(self._texts)
            self._texts, self._count = [], 0
            for text in [*texts, f"{more:,} more. See `willdo inbox`."] if more else texts:
                await asyncio.to_thread(self._show, shorten(text, _LONGEST))
            await asyncio.sleep(self._pause_seconds)

    def _show(self, text: str) -> None:
        try:
            if command := self._command(text):
                subprocess.run(command, env=self._environment, capture_output=True, timeout=5, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            log.info("The desktop took no notification (%s).", type(error).__name__)

    def _command(self, text: str) -> list[str] | None:
        if self._platform == "darwin":
            name, arguments = "osascript", ["-e", _APPLE_SCRIPT, "--", text]
        elif any(self._environment.get(variable) for variable in _DESKTOP_VARIABLES):
            # notify-send reads backslash escapes in a body, and the desktop then reads markup in it.
            body = html.escape(text, quote=False).replace("\\", "\\\\")
            name, arguments = "notify-send", ["--app-name=willdo", "--", "willdo", body]
        else:
            return None
        program = shutil.which(name, path=self._environment.get("PATH"))
        return [program, *arguments] if program else None
