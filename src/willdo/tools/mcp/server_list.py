"""`mcp.json` as other hosts and people write it. An edit leaves the rest of the text, comments too, alone."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from willdo.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from willdo.core.home import read_text, write_private
from willdo.core.values import Json, JsonObject

FILE_BYTES = 1_000_000
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])")
_TOKEN = re.compile(r"[^\s,:]")
_TABLES = ("mcpservers", "mcp_servers", "servers", "context_servers")


@dataclass(frozen=True)
class _Member:
    """A key and its value, and where they stand in the text."""

    key: str
    value: Json
    start: int
    value_start: int
    end: int


class ServerList:
    def __init__(self, path: Path) -> None:
        self._path = path
        text = self._read()
        self.is_blank = not _blank(_COMMENT, text).strip()
        self._text = text + "{\n}\n" if self.is_blank else text
        self._uncommented = _blank(_COMMENT, self._text)
        self._json = _blank(_TRAILING_COMMA, self._uncommented)
        self._check_syntax()
        self._tables = self._find_tables()
        self._servers = self._find_servers()

    @property
    def entries(self) -> JsonObject:
        return {name: member.value for name, member in self._servers.items()}

    def add(self, name: str, entry: JsonObject) -> None:
        if name in self._servers:
            raise Conflict(f"There is already a server named {name}. Remove it first, or use another name.")
        if self._tables:
            self._append(self._tables[0].value_start, name, entry, "    ")
        else:
            self._append(self._json.index("{"), "mcpServers", {name: entry}, "  ")

    def remove(self, name: str) -> None:
        if (member := self._servers.get(name)) is None:
            raise NotFound(f"{self._path} has no server named {name}. `willdo tools` lists them.")
        start = len(self._text[: member.start].rstrip(" \t").removesuffix("\n"))
        if "//" in self._text[:start].rpartition("\n")[2]:
            start = member.start
        before, after = self._text[:start], self._text[member.end :]
        if self._uncommented[member.end :].lstrip().startswith(","):
            after = _without(after, self._uncommented[member.end :].index(","))
        elif (earlier := self._uncommented[:start].rstrip()).endswith(","):
            before = _without(before, len(earlier) - 1)
        write_private(self._path, before + after)

    def _append(self, table_start: int, key: str, value: Json, margin: str) -> None:
        ends = [member.end for member in self._members(table_start)]
        place = ends[-1] if ends else table_start + 1
        written = indent(f"{json.dumps(key)}: {json.dumps(value, indent=2)}", margin)
        write_private(self._path, f"{self._text[:place]}{',' * bool(ends)}\n{written}{self._text[place:]}")

    def _read(self) -> str:
        text = read_text(self._path)
        if len(text) > FILE_BYTES:
            raise TooLarge(f"{self._path} is over {FILE_BYTES:,} bytes. Shorten it.")
        return text

    def _check_syntax(self) -> None:
        try:
            document = json.loads(self._json)
        except json.JSONDecodeError as error:
            found = repr(self._json[error.pos]) if self._json[error.pos :].strip() else "the end"
            raise self._fault(error.pos, f"{error.msg}; found {found}. It must be JSON alone.") from None
        except (RecursionError, ValueError):
            raise self._fault(0, "It is nested too deeply, or holds too long a number.") from None
        if not isinstance(document, dict):
            raise self._fault(0, 'It must be an object, as in {"mcpServers": {}}.')

    def _find_tables(self) -> list[_Member]:
        members = list(self._settings(self._json.index("{")))
        for member in members:
            is_table = member.key.lower() in _TABLES
            if is_table and not isinstance(member.value, dict):
                raise self._fault(member.start, f"{member.key} must be an object of names and servers.")
            if not is_table and _holds_a_server({member.key: member.value}):
                raise self._fault(member.start, f'Servers go inside "mcpServers", not at {member.key}.')
        return [member for member in members if member.key.lower() in _TABLES]

    def _settings(self, object_start: int) -> Iterator[_Member]:
        """An editor's settings file has the servers one level down, under "mcp"."""
        for member in self._members(object_start):
            is_section = member.key == "mcp" and isinstance(member.value, dict) and "servers" in member.value
            yield from self._members(member.value_start) if is_section else [member]

    def _find_servers(self) -> dict[str, _Member]:
        servers: dict[str, _Member] = {}
        for member in (one for table in self._tables for one in self._members(table.value_start)):
            if servers.setdefault(member.key, member) is not member:
                raise self._fault(member.start, f"Two servers are named {member.key}. Rename one.")
        return servers

    def _members(self, object_start: int) -> Iterator[_Member]:
        decode, end = json.JSONDecoder().raw_decode, object_start + 1
        while self._json[start := self._next_token(end)] != "}":
            key, end = decode(self._json, start)
            value, end = decode(self._json, value_start := self._next_token(end))
            yield _Member(key, value, start, value_start, end)

    def _next_token(self, place: int) -> int:
        return next(_TOKEN.finditer(self._json, place)).start()

    def _fault(self, place: int, cause: str) -> InvalidInput:
        line, column = self._text.count("\n", 0, place) + 1, place - self._text.rfind("\n", 0, place)
        return InvalidInput(f"{self._path}, line {line}, column {column}: {cause}")


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of each match outside a string, so that every position stays what it was."""
    return pattern.sub(lambda found: found[1] or " " * len(found[0]), text)


def _without(text: str, place: int) -> str:
    return text[:place] + text[place + 1 :]


def _holds_a_server(value: Json, depth: int = 3) -> bool:
    if not isinstance(value, dict):
        return False
    inner = value.values() if depth else ()
    return "command" in value or "url" in value or any(_holds_a_server(one, depth - 1) for one in inner)
