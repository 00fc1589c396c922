"""Each person's skills: those in the database, with their versions, and the owner's folders."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from willdo.core.sandbox import World
from willdo.core.values import Json, new_id
from willdo.skills.folder import TESTS, Files, read_folder
from willdo.skills.rehearsal import rehearse
from willdo.skills.sandbox import Sandbox
from willdo.skills.shelf import Shelf
from willdo.skills.skill import Skill, read_skill, skill_name
from willdo.store import people, skill_values, skills
from willdo.store.database import Database, Tx
from willdo.store.revisions import Author, Undoable, quoted, tracking
from willdo.tools.catalogue import Catalogue
from willdo.tools.tool import Audience

MOST_SKILLS = 500

_Read = dict[tuple[str, int, datetime], Skill]
"""A person's live skills, by name, version and time of making."""


@dataclass(frozen=True)
class Entry:
    skill: Skill
    version: int | None = None
    folder: Path | None = None


@dataclass(frozen=True)
class Holdings:
    entries: dict[str, Entry] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why each skill that did not load did not."""


class Library:
    def __init__(self, db: Database, config: Config, catalogue: Catalogue) -> None:
        self.db = db
        self.sandbox = Sandbox(config)
        self._config = config
        self._catalogue = catalogue
        self._shelf = Shelf(config.home.skills)
        self._stored: dict[str, Holdings] = {}
        self._read: dict[str, _Read] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self.db.bus.listening(skills.CHANGED, self._changed):
            yield

    async def holdings(self, owner: str) -> Holdings:
        # A change replaces the whole cache, so a read that it overtook is kept in the discarded one.
        if owner not in (cache := self._stored):
            known = self._read.get(owner, {})
            cache[owner], self._read[owner] = await self.db.read(_stored_holdings, owner, known)
        if owner != people.OWNER or not self._config.home.skills.is_dir():
            return cache[owner]
        entries, problems = dict(cache[owner].entries), list(cache[owner].problems)
        for folder in await asyncio.to_thread(self._shelf.folders):
            if folder.skill and folder.skill.name not in entries:
                entries[folder.skill.name] = Entry(folder.skill, folder=folder.path)
            else:
                problems.append(
                    f"{folder.path}: {folder.problem or 'Another skill has its name. Rename one.'}"
                )
        return Holdings(entries, problems)

    async def entry(self, owner: str, name: str) -> Entry:
        if entry := (await self.holdings(owner)).entries.get(skill_name(name)):
            return entry
        raise NotFound(f"There is no skill {name!r}. See `willdo skills`.")

    async def files(self, owner: str, entry: Entry) -> Files:
        if entry.folder:
            return await asyncio.to_thread(read_folder, entry.folder)
        return (await self.db.read(skills.get, owner, entry.skill.name, entry.version)).files

    async def check(self, owner: str, skill: Skill, files: Files) -> int:
        """How many of its tests passed, or `InvalidInput`."""
        await self.refuse_folder(owner, skill.name)
        world = World(self.db.clock(), self._config.settings.zone, new_id())
        toolbox = self._catalogue.toolbox(owner, Audience.PLAN)
        return await rehearse(self.sandbox, skill, files.get(TESTS, ""), toolbox, world)

    async def install(
        self,
        owner: str,
        skill: Skill,
        files: Files,
        note: str,
        after: int | None = None,
        author: Author | None = None,
    ) -> Entry:
        """Check the files and make them live. With `after`, only as the version that follows that one."""

        def add(tx: Tx) -> int:
            people.get(tx, owner, lock=True)
            with tracking(tx, author, UndoableSkills(), skill.name):
                return _add_version(tx, owner, skill.name, files, note, after)

        await self.check(owner, skill, files)
        return Entry(skill, await self.db.write(add))

    async def restore(self, owner: str, name: str, number: int) -> Entry:
        """As a new version, so that the one it replaces can be restored too."""
        await self.refuse_folder(owner, name := skill_name(name))
        files = (await self.db.read(skills.get, owner, name, number)).files
        skill, note = read_skill(files, name), f"Restored from version {number}"
        return Entry(skill, await self.db.write(_add_version, owner, name, files, note, None))

    async def remove(self, owner: str, name: str) -> None:
        await self.refuse_folder(owner, name := skill_name(name))
        await self.db.write(_remove, owner, name)

    async def refuse_folder(self, owner: str, name: str) -> None:
        entry = (await self.holdings(owner)).entries.get(name)
        if entry and entry.folder:
            raise Conflict(f"{name} is the folder {entry.folder}. Change or remove it there.")

    def _changed(self, owner: str | None) -> None:
        self._stored = {other: held for other, held in self._stored.items() if owner and other != owner}


class UndoableSkills(Undoable):
    """A state is the files of the live version."""

    kind = "skill"

    def read(self, tx: Tx, owner: str, name: str) -> Json:
        live = skills.find(tx, owner, name)
        return live and live.files

    def label(self, name: str, state: Json) -> str:
        return f"the skill {quoted(name)}"

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        if state is not None:
            _add_version(tx, owner, name, state, "Restored by an undo", None)
        elif skill_values.has_any(tx, owner, name):
            raise Conflict(
                f"Nothing was undone, since the skill {name} has stored values after the run. "
                f"`willdo skills remove {name}` removes it with them."
            )
        else:
            _remove(tx, owner, name)


def _stored_holdings(tx: Tx, owner: str, known: _Read) -> tuple[Holdings, _Read]:
    """Only the versions that are not known yet are read, or adding one skill would cost as much as all."""
    held, read = Holdings(), _Read()
    for name, number, created_at in skills.live_versions(tx, owner):
        if (skill := known.get((name, number, created_at))) is None:
            try:
                skill = read_skill(skills.get(tx, owner, name, number).files, name)
            except InvalidInput as error:
                held.problems.append(f"{name}: {error}")
                continue
        read[name, number, created_at], held.entries[name] = skill, Entry(skill, number)
    return held, read


def _add_version(tx: Tx, owner: str, name: str, files: Files, note: str, after: int | None) -> int:
    people.get(tx, owner, lock=True)
    live = skills.find(tx, owner, name)
    if live and live.files == files:
        return live.number
    number = live.number if live else 0
    if after not in (None, number):
        raise Conflict(f"{name} was changed while this waited for approval. Read it, and try again.")
    if not live and skills.count(tx, owner) >= MOST_SKILLS:
        raise TooLarge(f"A person can have {MOST_SKILLS} skills. Remove one first.")
    skills.add(tx, owner, name, number + 1, files, note)
    return number + 1


def _remove(tx: Tx, owner: str, name: str) -> None:
    people.get(tx, owner, lock=True)
    skills.get(tx, owner, name)
    skills.remove(tx, owner, name)
    skill_values.clear(tx, owner, name)
