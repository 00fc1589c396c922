"""The owner's skills that are folders in the home, read again when they change."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from willdo.core.errors import InvalidInput
from willdo.skills.folder import read_folder, stamp
from willdo.skills.skill import Skill, read_skill


@dataclass(frozen=True)
class Folder:
    path: Path
    stamp: Hashable
    skill: Skill | None = None
    problem: str | None = None


class Shelf:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[Path, Folder] = {}

    def folders(self) -> list[Folder]:
        """This blocks. One folder that cannot be read leaves the others as they are."""
        paths = sorted(path for path in self._root.glob("[!.]*") if path.is_dir())
        self._folders = folders = {path: self._current(path) for path in paths}
        return list(folders.values())

    def _current(self, path: Path) -> Folder:
        try:
            now, known = stamp(path), self._folders.get(path)
            if known and known.stamp == now:
                return known
            return Folder(path, now, read_skill(read_folder(path, whole=False), path.name))
        except InvalidInput as error:
            return Folder(path, now, problem=str(error))
        except OSError as error:
            return Folder(path, None, problem=f"It cannot be read: {error.strerror}.")
