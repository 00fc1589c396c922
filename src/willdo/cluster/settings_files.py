"""Keeps `config.toml` and `mcp.json` the same on every node. The latest edit, on any of them, wins."""

import asyncio
import json
import logging
from contextlib import suppress
from pathlib import Path

import tomlkit

from willdo.core.config import Config
from willdo.core.home import file_stamp, read_text, write_private
from willdo.core.values import derived_id
from willdo.store import shared_files
from willdo.store.database import Database

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_OWN_KEYS = ("database_url", "server")
"""How a node is reached, and reaches the database, is its own affair."""


class SettingsFiles:
    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._config = config
        self._paths = (config.home.config, config.home.mcp)
        self._record = config.home.folder / "shared.json"
        """What each file held when it last agreed with the database, to tell who has changed it since."""

    async def keep_in_step(self) -> None:
        changed, stamps = asyncio.Event(), None
        with self._db.bus.listening(shared_files.CHANGED, lambda _: changed.set()):
            while True:
                before, stamps = stamps, [file_stamp(path) for path in self._paths]
                if changed.is_set() or stamps != before:
                    changed.clear()
                    await self.exchange()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _LOOK_SECONDS)

    async def exchange(self) -> None:
        shared = await self._db.write_retrying(shared_files.texts)
        agreed = json.loads(self._record.read_text()) if self._record.exists() else {}
        for path in self._paths:
            try:
                agreed[path.name] = await self._exchange(path, shared.get(path.name), agreed.get(path.name))
            except ValueError as error:
                log.warning("%s is not shared with other nodes until it is fixed: %s", path, error)
        write_private(self._record, json.dumps(agreed))

    async def _exchange(self, path: Path, theirs: str | None, agreed: str | None) -> str:
        mine = self._shareable(path)
        is_edited_here = agreed not in (None, derived_id(mine))
        if theirs is None or is_edited_here:
            if mine != (theirs or ""):
                await self._db.write_retrying(shared_files.put, path.name, mine)
            return derived_id(mine)
        if mine != theirs:
            if agreed is None and mine:
                write_private(path.with_name(f"{path.name}.before-joining"), read_text(path))
            write_private(path, self._with_own_keys(theirs) if path == self._config.home.config else theirs)
        return derived_id(self._shareable(path))

    def _shareable(self, path: Path) -> str:
        if path != self._config.home.config:
            return read_text(path)
        if self._config.settings and self._config.problem:
            raise ValueError(self._config.problem)
        document = tomlkit.parse(read_text(path))
        for key in [key for key in document if key.lower() in _OWN_KEYS]:
            del document[key]
        return tomlkit.dumps(document).strip()

    def _with_own_keys(self, shared: str) -> str:
        document = tomlkit.parse(f"{shared}\n")
        for key, value in tomlkit.parse(read_text(self._config.home.config)).items():
            if key.lower() in _OWN_KEYS:
                document[key] = value
        return tomlkit.dumps(document)
