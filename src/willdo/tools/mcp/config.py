"""`mcp.json` as other hosts and people write it: each server's entry, and edits that keep the comments."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from textwrap import indent
from urllib.parse import parse_qsl, urlsplit

from willdo.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from willdo.core.home import read_text, write_private
from willdo.core.redaction import register_secret
from willdo.core.values import Json, JsonObject

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)$")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|auth|credential|cookie|dsn|(?:\b|_)(?:pat|pass|pwd)\b")
_PASSWORD_NAME = re.compile(r"(?i)(?:password|passwd|passphrase|secret|(?:\b|_)(?:pass|pwd))$")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_TYPE_NAMES = {str: "text", list: 'a list, as in ["a", "b"]', dict: "an object", bool: "true or false"}
FILE_BYTES = 1_000_000
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])")
_TOKEN = re.compile(r"[^\s,:]")
_TABLES = ("mcpservers", "mcp_servers", "servers", "context_servers")


class ProtocolMode(StrEnum):
    """How a connection opens: with MCP's handshake, or as in its revisions from 2026 on.

    Each mode falls back to the other. The handshake is the default, since most servers that know both can ask
    their questions only after it.
    """

    LEGACY = "legacy"
    MODERN = "modern"


@dataclass(frozen=True)
class StdioTarget:
    command: str
    args: tuple[str, ...]
    env: Mapping[str, str] = field(repr=False)
    cwd: str | None


@dataclass(frozen=True)
class HttpTarget:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    is_sse: bool


@dataclass(frozen=True)
class ServerEntry:
    target: StdioTarget | HttpTarget
    mode: ProtocolMode
    only: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        return tool not in self.without and (self.only is None or tool in self.only)


def read_entry(raw: Json, environment: Mapping[str, str]) -> ServerEntry | None:
    """`None` for a server that is switched off. Keys that only other hosts know are passed over."""
    if not isinstance(raw, dict):
        raise InvalidInput('It must be an object, as in {"command": "..."} or {"url": "..."}.')
    fields = _EntryFields(raw, environment)
    if fields.get("disabled", bool) or fields.get("enabled", bool) is False:
        return None
    command = fields.text("command")
    url = fields.text("url") or fields.text("serverurl") or fields.text("httpurl")
    if bool(command) == bool(url):
        raise InvalidInput('It needs either a "command" or a "url".')
    mode = fields.text("protocol").lower() or ProtocolMode.LEGACY
    if mode not in list(ProtocolMode):
        raise InvalidInput('protocol must be "legacy" or "modern".')
    target = _stdio_target(command, fields) if command else _http_target(url, fields)
    only = None if fields.get("includetools", list) is None else fields.texts("includetools")
    return ServerEntry(
        target, ProtocolMode(mode), only, fields.texts("disabledtools") + fields.texts("excludetools")
    )


class _EntryFields:
    def __init__(self, raw: JsonObject, environment: Mapping[str, str]) -> None:
        self._values = {key.lower(): value for key, value in raw.items()}
        self._environment = environment

    def get(self, key: str, kind: type) -> Json:
        value = self._values.get(key)
        if value is not None and not isinstance(value, kind):
            raise InvalidInput(f"{key} must be {_TYPE_NAMES[kind]}.")
        return value

    def text(self, key: str) -> str:
        return self.expanded(self.get(key, str) or "", key).strip()

    def table(self, key: str) -> dict[str, str]:
        raw = {name: value for name, value in (self.get(key, dict) or {}).items() if value is not None}
        return {name: self.expanded(self._braced(value), f"{key}.{name}") for name, value in raw.items()}

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.expanded(one, f"Each of {key}") for one in self.get(key, list) or ())

    def expanded(self, value: Json, location: str) -> str:
        if isinstance(value, int | float):
            return str(value).lower()
        if not isinstance(value, str) or "\0" in value:
            raise InvalidInput(f"{location} must be text.")
        return _VARIABLE.sub(lambda found: self._variable(found, location), value)

    def _braced(self, value: Json) -> Json:
        """`$KEY` stands for a variable only if that is set, since a password may look the same."""
        found = _BARE_VARIABLE.search(value) if isinstance(value, str) else None
        return (
            f"{value[: found.start()]}${{{found[1]}}}" if found and found[1] in self._environment else value
        )

    def _variable(self, found: re.Match[str], location: str) -> str:
        name, default = found.groups()
        value = self._environment.get("HOME" if name == "userHome" else name)
        value = value if value or default is None else default
        if value is None and location == "Each of args" and name in (self.get("env", dict) or {}):
            return found[0]  # Programs such as mcp-remote fill these in from their own environment.
        if value is None:
            raise InvalidInput(f"{location} uses ${{{name}}}, which is not set. Set it, or write its value.")
        _register_secrets(name, value)
        return value


def _stdio_target(command: str, fields: _EntryFields) -> StdioTarget:
    args, env = fields.texts("args"), fields.table("env")
    for name, value in env.items():
        _register_secrets(name, value)
    for earlier, argument in zip(["", *args], args, strict=False):
        option, _, value = argument.partition("=")
        _register_secrets(earlier if earlier.startswith("-") and "=" not in earlier else "", argument)
        _register_secrets(option, value)
    return StdioTarget(
        _expand_home(command), tuple(map(_expand_home, args)), env, _expand_home(fields.text("cwd")) or None
    )


def _http_target(url: str, fields: _EntryFields) -> HttpTarget:
    if not re.fullmatch(r"(?i)https?://(?:[^/\s@]*@)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:[/?]\S*)?", url):
        raise InvalidInput("url must be an address that starts with https:// or http://.")
    for name, value in [("", url), *parse_qsl(urlsplit(url).query)]:
        _register_secrets(name, value)
    headers = {name: value.strip() for name, value in fields.table("headers").items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"headers.{name} must be one line of plain ASCII text.")
        if name.lower() not in _PLAIN_HEADERS:
            register_secret(value.rpartition(" ")[2])
    return HttpTarget(url, headers, is_sse=fields.text("type").lower() == "sse")


def _register_secrets(name: str, value: str) -> None:
    """Not every value is a secret: hiding a folder's name would mangle each result that holds it."""
    if _SECRET_NAME.search(name) and not re.search(r"(?i)author(?!iz)|(?:file|path|dir)$", name):
        register_secret(value, is_password=bool(_PASSWORD_NAME.search(name)))
    if (login := re.search(r"://([^/\s:@]*):([^/\s@]+)@", value)) and login[1] != login[2]:
        register_secret(login[2], is_password=True)


def _expand_home(path: str) -> str:
    return os.path.expanduser(path) if path == "~" or path.startswith("~/") else path  # noqa: PTH111


@dataclass(frozen=True)
class _Member:
    """A key and its value, and where they stand in the text."""

    key: str
    value: Json
    start: int
    value_start: int
    end: int


class McpConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        text = self._read()
        self.is_blank = not _blank_out(_COMMENT, text).strip()
        self._text = text + "{\n}\n" if self.is_blank else text
        self._uncommented = _blank_out(_COMMENT, self._text)
        self._json = _blank_out(_TRAILING_COMMA, self._uncommented)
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
        location = ends[-1] if ends else table_start + 1
        raw = indent(f"{json.dumps(key)}: {json.dumps(value, indent=2)}", margin)
        write_private(self._path, f"{self._text[:location]}{',' * bool(ends)}\n{raw}{self._text[location:]}")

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
            raise self._error_at(error.pos, f"{error.msg}; found {found}. It must be JSON alone.") from None
        except (RecursionError, ValueError):
            raise self._error_at(0, "It is nested too deeply, or holds too long a number.") from None
        if not isinstance(document, dict):
            raise self._error_at(0, 'It must be an object, as in {"mcpServers": {}}.')

    def _find_tables(self) -> list[_Member]:
        members = list(self._settings(self._json.index("{")))
        for member in members:
            is_table = member.key.lower() in _TABLES
            if is_table and not isinstance(member.value, dict):
                raise self._error_at(member.start, f"{member.key} must be an object of names and servers.")
            if not is_table and _holds_a_server({member.key: member.value}):
                raise self._error_at(member.start, f'Servers go inside "mcpServers", not at {member.key}.')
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
                raise self._error_at(member.start, f"Two servers are named {member.key}. Rename one.")
        return servers

    def _members(self, object_start: int) -> Iterator[_Member]:
        decode, end = json.JSONDecoder().raw_decode, object_start + 1
        while self._json[start := self._next_token(end)] != "}":
            key, end = decode(self._json, start)
            value, end = decode(self._json, value_start := self._next_token(end))
            yield _Member(key, value, start, value_start, end)

    def _next_token(self, location: int) -> int:
        return next(_TOKEN.finditer(self._json, location)).start()

    def _error_at(self, location: int, cause: str) -> InvalidInput:
        line, column = self._text.count("\n", 0, location) + 1, location - self._text.rfind("\n", 0, location)
        return InvalidInput(f"{self._path}, line {line}, column {column}: {cause}")


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of each match outside a string, so that every position stays what it was."""
    return pattern.sub(lambda found: found[1] or " " * len(found[0]), text)


def _without(text: str, location: int) -> str:
    return text[:location] + text[location + 1 :]


def _holds_a_server(value: Json, depth: int = 3) -> bool:
    if not isinstance(value, dict):
        return False
    inner = value.values() if depth else ()
    return "command" in value or "url" in value or any(_holds_a_server(one, depth - 1) for one in inner)
