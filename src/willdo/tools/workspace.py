"""`workspace.read`, `workspace.write` and `workspace.list`: text files in one folder for each person."""

import asyncio
import base64
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NotRequired, Self, TypeVar
from urllib.parse import quote
from weakref import WeakValueDictionary

from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from willdo.core.diffs import diff, fenced
from willdo.core.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge, ToolError, WilldoError
from willdo.core.home import replace_file
from willdo.core.redaction import redact
from willdo.core.text import decode_text, detect_encoding, unix_line_ends
from willdo.core.values import Json, JsonObject, new_id, shorten
from willdo.store.database import Database, Tx
from willdo.store.revisions import Undoable, quoted, record
from willdo.tools.tool import Effect, Reads, RunContext, Tool, tool

T = TypeVar("T")

FILE_BYTES = 5_000_000
ENTRIES_LISTED = 5_000
_DIFF_CHARACTERS = 20_000
FALLBACK_ENCODING = "windows-1252"
"""What a file is taken for if it has no byte order mark and is not UTF-8."""
_LINE_END = re.compile(r"(\r\n|\n|\r)")


class _WriteResult(TypedDict):
    path: str
    bytes: int


class _FolderListing(TypedDict):
    files: list[str]
    folders: list[str]
    left_out: NotRequired[SkipJsonSchema[int]]


class Workspace(Undoable):
    """For undoing, a file's name is its path in the person's folder, and its state is its bytes in Base64."""

    kind = "file"
    is_in_database = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def tools(self, db: Database) -> list[Tool]:
        @tool(
            "workspace.read",
            effect=Effect.READ_ONLY,
            reads=frozenset(Reads),
            keywords="open document contents",
        )
        async def read(context: RunContext, path: str) -> str:
            """Read a text file."""
            return await self._in_thread(context.owner, path, _read)

        async def preview(args: JsonObject, context: RunContext) -> str:
            return await self._in_thread(context.owner, args["path"], partial(_preview, args["text"]))

        @tool("workspace.write", effect=Effect.IDEMPOTENT, keywords="save document report", preview=preview)
        async def write(context: RunContext, path: str, text: str) -> _WriteResult:
            """Create or replace a text file."""
            owner = context.owner
            name = await self._in_thread(owner, path, lambda root, file: file.relative_to(root).as_posix())
            async with self._locks.setdefault((owner, name), asyncio.Lock()):
                old, new = await self._in_thread(owner, path, partial(_rewrite, text))
                # The copy is committed before the file is touched, so no crash can lose the earlier version.
                await db.write(record, context, self, name, _state(old), _state(new))
                await self._in_thread(owner, path, partial(_store, new))
            return {"path": name, "bytes": len(new)}

        @tool(
            "workspace.list",
            effect=Effect.READ_ONLY,
            reads=frozenset({Reads.PRIVATE}),
            keywords="directory documents",
        )
        async def list_folder(context: RunContext, path: str = "") -> _FolderListing:
            """List a folder's files."""
            return await self._in_thread(context.owner, path, _list)

        return [read, write, list_folder]

    def place_of(self, owner: str) -> Path:
        """The path of the person's folder, which may be a link or may not exist yet."""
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
            return _state(self._on_path(owner, name, _existing_bytes))
        except WilldoError as error:
            raise Conflict(f"Nothing was undone. {error}") from None

    def label(self, name: str, state: Json) -> str:
        return f"the file {quoted(name)}"

    def removal(self, name: str, before: Json, after: Json) -> str | None:
        old, new = (TextFile.of(base64.b64decode(state)) for state in (before, after))
        if not old or not new:
            return f"Replaced {self.label(name, before)}."
        lines = Counter(old.text.splitlines())
        removed = (lines - Counter(new.text.splitlines())).total()
        summary = f"Removed or changed {removed:,} of {lines.total():,} lines in {self.label(name, before)}."
        return summary if removed else None

    def restore(self, tx: Tx, owner: str, name: str, state: Json) -> None:
        try:
            self._on_path(owner, name, partial(_store, None if state is None else base64.b64decode(state)))
        except WilldoError as error:
            raise Conflict(f"The undo stopped at {error} When that is fixed, undo again.") from None

    async def _in_thread(self, owner: str, path: str, work: Callable[[Path, Path], T]) -> T:
        return await asyncio.to_thread(self._on_path, owner, path, work)

    def _on_path(self, owner: str, raw: str, work: Callable[[Path, Path], T]) -> T:
        root = self.folder_of(owner)
        try:
            return work(root, _resolve_inside(root, raw))
        except FileNotFoundError:
            raise NotFound(f"The workspace has no {shorten(raw, 200)}. See workspace.list.") from None
        except OSError as error:
            raise ToolError(f"{shorten(raw, 200)}: {error.strerror}.") from None


def _resolve_inside(root: Path, raw: str) -> Path:
    try:
        path = (root / raw).resolve()
    except (ValueError, RuntimeError):
        raise InvalidInput(f"{shorten(raw, 200)!r} is not a usable path.") from None
    if not path.is_relative_to(root):
        raise Forbidden(f"{shorten(raw, 200)} is outside the workspace. Use a path such as notes/today.md.")
    return path


def _read(root: Path, path: Path) -> str:
    name = path.relative_to(root)
    if path.stat().st_size > FILE_BYTES:
        raise TooLarge(f"{name} is over {FILE_BYTES:,} bytes. Split it.")
    if not path.is_file():
        raise InvalidInput(f"{name} is not a file. See workspace.list.")
    return unix_line_ends(decode_text(path.read_bytes(), name))


def _existing_bytes(root: Path, path: Path) -> bytes | None:
    """The bytes that a write would replace."""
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
    old, text = _existing_bytes(root, path), text.encode(errors="replace").decode()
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
    summary = f"This replaces the file {name}, which exists ({len(old):,} bytes). A copy is kept for undoing."
    if not (before := TextFile.of(old)) or not (after := TextFile.of(new)):
        return f"{summary} It is not text, so there is no diff."
    if before.encoding == FALLBACK_ENCODING:
        summary += f" It is not UTF-8, and is taken to be {FALLBACK_ENCODING}."
    changes = redact("\n".join(diff(before.text, after.text)))
    rest = f"This is the first {_DIFF_CHARACTERS:,} of the diff's {len(changes):,} characters."
    parts = [summary, fenced(changes[:_DIFF_CHARACTERS], "diff"), *[rest] * (len(changes) > _DIFF_CHARACTERS)]
    return "\n\n".join(parts)


def _store(data: bytes | None, root: Path, path: Path) -> None:
    if data is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, data, path.stat() if path.exists() else None)


def _state(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def _list(root: Path, path: Path) -> _FolderListing:
    entries = sorted(path.iterdir())
    listing: _FolderListing = {"files": [], "folders": []}
    for entry in entries[:ENTRIES_LISTED]:
        listing["folders" if entry.is_dir() else "files"].append(entry.relative_to(root).as_posix())
    if len(entries) > ENTRIES_LISTED:
        listing["left_out"] = len(entries) - ENTRIES_LISTED
    return listing


@dataclass(frozen=True)
class TextFile:
    """A text file's encoding and line ends, which a rewrite keeps."""

    raw: str
    """The text with its original line ends."""
    encoding: str
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> Self | None:
        """None for bytes that are not text."""
        mark, encoding = detect_encoding(data)
        with suppress(InvalidInput):
            return cls(decode_text(data), encoding, mark)
        return (
            None
            if mark or b"\0" in data
            else cls(data.decode(FALLBACK_ENCODING, errors="replace"), FALLBACK_ENCODING)
        )

    @property
    def text(self) -> str:
        return unix_line_ends(self.raw)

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
        old, new = _LINE_END.split(self.raw), _LINE_END.split(text)
        if not (counts := Counter(old[1::2])):
            return text
        usual = counts.most_common(1)[0][0]
        own: dict[str, deque[str]] = defaultdict(deque)
        if len(counts) > 1:
            for line, end in zip(old[::2], old[1::2], strict=False):
                own[line].append(end)
        new[1::2] = [own[line].popleft() if own.get(line) else usual for line in new[:-1:2]]
        return "".join(new)
