"""`workspace.read`, `workspace.write` and `workspace.list`: text files in one folder for each person."""

import asyncio
import base64
import codecs
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote
from weakref import WeakValueDictionary

from willdo.core.diffs import diff, fenced
from willdo.core.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge, ToolError, WilldoError
from willdo.core.home import replace_file
from willdo.core.redaction import redact
from willdo.core.values import Json, JsonObject, new_id, shorten
from willdo.store.database import Database, Tx
from willdo.store.revisions import Undoable, quoted, record
from willdo.tools.schemas import TEXT, list_of, object_of
from willdo.tools.tool import Effect, Reads, RunContext, Tool

T = TypeVar("T")

FILE_BYTES = 5_000_000
ENTRIES_LISTED = 5_000
_DIFF_CHARACTERS = 20_000


class Workspace(Undoable):
    """For undoing, a file's name is its path in the person's folder, and its state is its bytes in Base64."""

    kind = "file"
    is_in_database = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def tools(self, db: Database) -> list[Tool]:
        return [
            Tool(
                name="workspace.read",
                description="Read a text file.",
                parameters=object_of({"path": TEXT}, ["path"]),
                output=TEXT,
                handler=partial(self._in_thread, _read),
                effect=Effect.READ_ONLY,
                reads=frozenset(Reads),
                keywords="open document contents",
            ),
            Tool(
                name="workspace.write",
                description="Create or replace a text file.",
                parameters=object_of({"path": TEXT, "text": TEXT}, ["path", "text"]),
                output=object_of({"path": TEXT, "bytes": {"type": "integer"}}),
                handler=partial(self._write, db),
                preview=lambda args, context: self._in_thread(partial(_preview, args["text"]), args, context),
                effect=Effect.IDEMPOTENT,
                keywords="save document report",
            ),
            Tool(
                name="workspace.list",
                description="List a folder's files.",
                parameters=object_of({"path": TEXT}),
                output=object_of({"files": list_of(TEXT), "folders": list_of(TEXT)}),
                handler=partial(self._in_thread, _list),
                effect=Effect.READ_ONLY,
                reads=frozenset({Reads.PRIVATE}),
                keywords="directory documents",
            ),
        ]

    def place_of(self, owner: str) -> Path:
        """It may be a link, or not there yet."""
        return self._folder / quote(owner, safe="").replace(".", "%2E")

    def folder_of(self, owner: str) -> Path:
        folder = self.place_of(owner)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder.resolve()

    def set_aside(self, owner: str) -> None:
        """A removed person's files are kept, where a new person of the same name does not get them."""
        folder = self.place_of(owner)
        if folder.is_symlink() or any(folder.glob("*")):
            folder.rename(folder.with_name(f"{folder.name}.removed-{new_id()}"))

    def read(self, tx: Tx, owner: str, name: str) -> Json:
        try:
            return _state(self._at(owner, name, _contents))
        except WilldoError as error:
            raise Conflict(f"Nothing was undone. {error}") from None

    def label(self, name: str, state: Json) -> str:
        return f"the file {quoted(name)}"

    def removal(self, name: str, before: Json, after: Json) -> str | None:
        old, new = (TextFile.of(base64.b64decode(state)) for state in (before, after))
        if not old or not new:
            return f"Replaced {self.label(name, before)}."
        lines = Counter(old.text.splitlines())
        gone = (lines - Counter(new.text.splitlines())).total()
        told = f"Removed or changed {gone:,} of {lines.total():,} lines in {self.label(name, before)}."
        return told if gone else None

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        try:
            self._at(owner, name, partial(_store, None if state is None else base64.b64decode(state)))
        except WilldoError as error:
            raise Conflict(f"The undo stopped at {error} When that is mended, undo again.") from None

    async def _write(self, db: Database, args: JsonObject, context: RunContext) -> Json:
        """The copy is committed before the file is touched, so no crash can lose the earlier version."""
        owner = context.owner
        name = await self._in_thread(lambda root, path: path.relative_to(root).as_posix(), args, context)
        async with self._locks.setdefault((owner, name), asyncio.Lock()):
            old, new = await self._in_thread(partial(_rewrite, args["text"]), args, context)
            await db.write(record, context, self, name, _state(old), _state(new))
            await self._in_thread(partial(_store, new), args, context)
        return {"path": name, "bytes": len(new)}

    async def _in_thread(self, work: Callable[[Path, Path], T], args: JsonObject, context: RunContext) -> T:
        return await asyncio.to_thread(self._at, context.owner, args.get("path", ""), work)

    def _at(self, owner: str, written: str, work: Callable[[Path, Path], T]) -> T:
        root = self.folder_of(owner)
        try:
            return work(root, _confined(root, written))
        except FileNotFoundError:
            raise NotFound(f"The workspace has no {shorten(written, 200)}. See workspace.list.") from None
        except OSError as error:
            raise ToolError(f"{shorten(written, 200)}: {error.strerror}.") from None


def _confined(root: Path, written: str) -> Path:
    try:
        path = (root / written).resolve()
    except (ValueError, RuntimeError):
        raise InvalidInput(f"{shorten(written, 200)!r} is not a usable path.") from None
    if not path.is_relative_to(root):
        raise Forbidden(
            f"{shorten(written, 200)} is outside the workspace. Use a path such as notes/today.md."
        )
    return path


def _read(root: Path, path: Path) -> Json:
    name = path.relative_to(root)
    if path.stat().st_size > FILE_BYTES:
        raise TooLarge(f"{name} is over {FILE_BYTES:,} bytes. Split it.")
    if not path.is_file():
        raise InvalidInput(f"{name} is not a file. See workspace.list.")
    if not (file := TextFile.of(path.read_bytes())) or file.encoding == LEGACY:
        raise InvalidInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return file.text


def _contents(root: Path, path: Path) -> bytes | None:
    """What a write would replace."""
    name = path.relative_to(root)
    if not path.exists():
        return None
    if not path.is_file():
        raise InvalidInput(f"{name} is {'a folder' if path.is_dir() else 'no ordinary file'}. Name a file.")
    if path.stat().st_size > FILE_BYTES:
        raise TooLarge(f"{name} is over {FILE_BYTES:,} bytes, too large to keep a copy of. Use another name.")
    return path.read_bytes()


def _rewrite(text: str, root: Path, path: Path) -> tuple[bytes | None, bytes]:
    """The file's bytes, and what they would be with this text."""
    old, text = _contents(root, path), text.encode(errors="replace").decode()
    new = file.rewritten(text) if old and (file := TextFile.of(old)) else text.encode()
    if len(new) > FILE_BYTES:
        raise TooLarge(f"A file may hold {FILE_BYTES:,} bytes. Split the text.")
    return old, new


def _preview(text: str, root: Path, path: Path) -> str:
    old, new = _rewrite(text, root, path)
    name = quoted(path.relative_to(root).as_posix(), 500)
    if old is None:
        return f"This creates the file {name}."
    if old == new:
        return f"{name} exists, and holds this text already."
    opening = f"This replaces the file {name}, which exists ({len(old):,} bytes). A copy is kept for undoing."
    if not (before := TextFile.of(old)) or not (after := TextFile.of(new)):
        return f"{opening} It is not text, so there is no diff."
    if before.encoding == LEGACY:
        opening += f" It is not UTF-8, and is taken to be {LEGACY}."
    changes = redact("\n".join(diff(before.text, after.text)))
    rest = f"This is the first {_DIFF_CHARACTERS:,} of the diff's {len(changes):,} characters."
    parts = [opening, fenced(changes[:_DIFF_CHARACTERS], "diff"), *[rest] * (len(changes) > _DIFF_CHARACTERS)]
    return "\n\n".join(parts)


def _store(data: bytes | None, root: Path, path: Path) -> None:
    if data is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, data, path.stat() if path.exists() else None)


def _state(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def _list(root: Path, path: Path) -> Json:
    entries = sorted(path.iterdir())
    listing: JsonObject = {"files": [], "folders": []}
    for entry in entries[:ENTRIES_LISTED]:
        listing["folders" if entry.is_dir() else "files"].append(entry.relative_to(root).as_posix())
    return listing | ({"left_out": len(entries) - ENTRIES_LISTED} if len(entries) > ENTRIES_LISTED else {})


UTF_8 = "utf-8"
LEGACY = "windows-1252"
"""What a file is taken for if it has no byte order mark and is not UTF-8."""
# The mark of UTF-32 begins with that of UTF-16, so it is tried first.
_MARKS = {
    codecs.BOM_UTF8: UTF_8,
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_END = re.compile(r"(\r\n|\n|\r)")


@dataclass(frozen=True)
class TextFile:
    written: str
    """With its own line ends."""
    encoding: str
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> Self | None:
        """None for bytes that are not text."""
        mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        with suppress(UnicodeDecodeError):
            return cls(data[len(mark) :].decode(_MARKS.get(mark, UTF_8)), _MARKS.get(mark, UTF_8), mark)
        return None if mark or b"\0" in data else cls(data.decode(LEGACY, errors="replace"), LEGACY)

    @property
    def text(self) -> str:
        """With a line feed for each line end."""
        return _LINE_END.sub("\n", self.written)

    def rewritten(self, text: str) -> bytes:
        text = self._with_own_line_ends(text.removeprefix("\ufeff") if self.mark else text)
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InvalidInput(
                f"The file is not UTF-8, and its encoding has no {error.object[error.start]!r}. "
                "Save it as UTF-8 first, or write to another name."
            ) from None

    def _with_own_line_ends(self, text: str) -> str:
        """In a file of mixed line ends, a line that stays keeps its own, and a new one gets the commonest."""
        old, new = _LINE_END.split(self.written), _LINE_END.split(text)
        if not (counts := Counter(old[1::2])):
            return text
        usual = counts.most_common(1)[0][0]
        own: dict[str, deque[str]] = defaultdict(deque)
        if len(counts) > 1:
            for line, end in zip(old[::2], old[1::2], strict=False):
                own[line].append(end)
        new[1::2] = [own[line].popleft() if own.get(line) else usual for line in new[:-1:2]]
        return "".join(new)
