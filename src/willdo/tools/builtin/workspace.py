"""`workspace.read`, `workspace.write` and `workspace.list`: text files in one folder for each person."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

from willdo.core.errors import Forbidden, InvalidInput, NotFound, TooLarge, ToolError
from willdo.core.home import write_private
from willdo.core.values import Json, JsonObject, new_id, shorten
from willdo.tools.schemas import TEXT, list_of, object_of
from willdo.tools.tool import Context, Effect, Reads, Tool

FILE_BYTES = 5_000_000
ENTRIES_LISTED = 5_000


class Workspace:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def tools(self) -> list[Tool]:
        return [
            Tool(
                name="workspace.read",
                description="Read a text file.",
                parameters=object_of({"path": TEXT}, ["path"]),
                output=TEXT,
                handler=self._handler(_read),
                effect=Effect.READ_ONLY,
                reads=frozenset(Reads),
                keywords="open document contents",
            ),
            Tool(
                name="workspace.write",
                description="Create or replace a text file.",
                parameters=object_of({"path": TEXT, "text": TEXT}, ["path", "text"]),
                output=object_of({"path": TEXT, "bytes": {"type": "integer"}}),
                handler=self._handler(_write),
                effect=Effect.IDEMPOTENT,
                keywords="save document report",
            ),
            Tool(
                name="workspace.list",
                description="List a folder's files.",
                parameters=object_of({"path": TEXT}),
                output=object_of({"files": list_of(TEXT), "folders": list_of(TEXT)}),
                handler=self._handler(_list),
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

    def _handler(
        self, work: Callable[[Path, Path, JsonObject], Json]
    ) -> Callable[[JsonObject, Context], Awaitable[Json]]:
        def inside(args: JsonObject, context: Context) -> Json:
            root, written = self.folder_of(context.owner), args.get("path", "")
            try:
                return work(root, _confined(root, written), args)
            except FileNotFoundError:
                raise NotFound(f"The workspace has no {shorten(written, 200)}. See workspace.list.") from None
            except OSError as error:
                raise ToolError(f"{shorten(written, 200)}: {error.strerror}.") from None

        return lambda args, context: asyncio.to_thread(inside, args, context)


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


def _read(root: Path, path: Path, _: JsonObject) -> Json:
    name = path.relative_to(root)
    if path.stat().st_size > FILE_BYTES:
        raise TooLarge(f"{name} is over {FILE_BYTES:,} bytes. Split it.")
    if not path.is_file():
        raise InvalidInput(f"{name} is not a file. See workspace.list.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def _write(root: Path, path: Path, args: JsonObject) -> Json:
    data = args["text"].encode(errors="replace")
    if len(data) > FILE_BYTES:
        raise TooLarge(f"A file may hold {FILE_BYTES:,} bytes. Split the text.")
    if path.is_dir():
        raise InvalidInput(f"{path.relative_to(root)} is a folder. Name a file.")
    write_private(path, data.decode())
    return {"path": path.relative_to(root).as_posix(), "bytes": len(data)}


def _list(root: Path, path: Path, _: JsonObject) -> Json:
    entries = sorted(path.iterdir())
    listing: JsonObject = {"files": [], "folders": []}
    for entry in entries[:ENTRIES_LISTED]:
        listing["folders" if entry.is_dir() else "files"].append(entry.relative_to(root).as_posix())
    return listing | ({"left_out": len(entries) - ENTRIES_LISTED} if len(entries) > ENTRIES_LISTED else {})
