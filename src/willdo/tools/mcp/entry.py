"""One server's entry in `mcp.json`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import parse_qsl, urlsplit

from willdo.core.errors import InvalidInput
from willdo.core.redaction import keep_secret
from willdo.core.values import Json, JsonObject

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Z_][A-Z0-9_]*)$")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|auth|credential|cookie|dsn|(?:\b|_)(?:pat|pass|pwd)\b")
_PASSWORD_NAME = re.compile(r"(?i)(?:password|passwd|passphrase|secret|(?:\b|_)(?:pass|pwd))$")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_SHAPES = {str: "text", list: 'a list, as in ["a", "b"]', dict: "an object", bool: "true or false"}


class Era(StrEnum):
    """How a connection opens: with MCP's handshake, or as in its revisions from 2026 on.

    Each falls back to the other. The handshake is the default, since most servers that know both can ask
    their questions only after it.
    """

    LEGACY = "legacy"
    MODERN = "modern"


@dataclass(frozen=True)
class Program:
    command: str
    args: tuple[str, ...]
    env: Mapping[str, str] = field(repr=False)
    cwd: str | None


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    is_sse: bool


@dataclass(frozen=True)
class Entry:
    target: Program | Endpoint
    era: Era
    only: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        return tool not in self.without and (self.only is None or tool in self.only)


def read_entry(written: Json, environment: Mapping[str, str]) -> Entry | None:
    """`None` for a server that is switched off. Keys that only other hosts know are passed over."""
    if not isinstance(written, dict):
        raise InvalidInput('It must be an object, as in {"command": "..."} or {"url": "..."}.')
    fields = _Fields(written, environment)
    if fields.get("disabled", bool) or fields.get("enabled", bool) is False:
        return None
    command = fields.text("command")
    url = fields.text("url") or fields.text("serverurl") or fields.text("httpurl")
    if bool(command) == bool(url):
        raise InvalidInput('It needs either a "command" or a "url".')
    era = fields.text("protocol").lower() or Era.LEGACY
    if era not in list(Era):
        raise InvalidInput('protocol must be "legacy" or "modern".')
    target = _program(command, fields) if command else _endpoint(url, fields)
    only = None if fields.get("includetools", list) is None else fields.texts("includetools")
    return Entry(target, Era(era), only, fields.texts("disabledtools") + fields.texts("excludetools"))


class _Fields:
    def __init__(self, written: JsonObject, environment: Mapping[str, str]) -> None:
        self._values = {key.lower(): value for key, value in written.items()}
        self._environment = environment

    def get(self, key: str, kind: type) -> Json:
        value = self._values.get(key)
        if value is not None and not isinstance(value, kind):
            raise InvalidInput(f"{key} must be {_SHAPES[kind]}.")
        return value

    def text(self, key: str) -> str:
        return self.expanded(self.get(key, str) or "", key).strip()

    def table(self, key: str) -> dict[str, str]:
        written = {name: value for name, value in (self.get(key, dict) or {}).items() if value is not None}
        return {name: self.expanded(self._braced(value), f"{key}.{name}") for name, value in written.items()}

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.expanded(one, f"Each of {key}") for one in self.get(key, list) or ())

    def expanded(self, value: Json, place: str) -> str:
        if isinstance(value, int | float):
            return str(value).lower()
        if not isinstance(value, str) or "\0" in value:
            raise InvalidInput(f"{place} must be text.")
        return _VARIABLE.sub(lambda found: self._variable(found, place), value)

    def _braced(self, value: Json) -> Json:
        """`$KEY` stands for a variable only if that is set, since a password may look the same."""
        found = _BARE_VARIABLE.search(value) if isinstance(value, str) else None
        return (
            f"{value[: found.start()]}${{{found[1]}}}" if found and found[1] in self._environment else value
        )

    def _variable(self, found: re.Match[str], place: str) -> str:
        name, default = found.groups()
        value = self._environment.get("HOME" if name == "userHome" else name)
        value = value if value or default is None else default
        if value is None and place == "Each of args" and name in (self.get("env", dict) or {}):
            return found[0]  # Programs such as mcp-remote fill these in from their own environment.
        if value is None:
            raise InvalidInput(f"{place} uses ${{{name}}}, which is not set. Set it, or write its value.")
        _guard(name, value)
        return value


def _program(command: str, fields: _Fields) -> Program:
    args, env = fields.texts("args"), fields.table("env")
    for name, value in env.items():
        _guard(name, value)
    for earlier, argument in zip(["", *args], args, strict=False):
        option, _, value = argument.partition("=")
        _guard(earlier if earlier.startswith("-") and "=" not in earlier else "", argument)
        _guard(option, value)
    return Program(
        _from_home(command), tuple(map(_from_home, args)), env, _from_home(fields.text("cwd")) or None
    )


def _endpoint(url: str, fields: _Fields) -> Endpoint:
    if not re.fullmatch(r"(?i)https?://(?:[^/\s@]*@)?(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:[/?]\S*)?", url):
        raise InvalidInput("url must be an address that starts with https:// or http://.")
    for name, value in [("", url), *parse_qsl(urlsplit(url).query)]:
        _guard(name, value)
    headers = {name: value.strip() for name, value in fields.table("headers").items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"headers.{name} must be one line of plain ASCII text.")
        if name.lower() not in _PLAIN_HEADERS:
            keep_secret(value.rpartition(" ")[2])
    return Endpoint(url, headers, is_sse=fields.text("type").lower() == "sse")


def _guard(name: str, value: str) -> None:
    """Not every value is a secret: hiding a folder's name would mangle each result that holds it."""
    if _SECRET_NAME.search(name) and not re.search(r"(?i)author(?!iz)|(?:file|path|dir)$", name):
        keep_secret(value, is_password=bool(_PASSWORD_NAME.search(name)))
    if (login := re.search(r"://([^/\s:@]*):([^/\s@]+)@", value)) and login[1] != login[2]:
        keep_secret(login[2], is_password=True)


def _from_home(path: str) -> str:
    return os.path.expanduser(path) if path == "~" or path.startswith("~/") else path  # noqa: PTH111
