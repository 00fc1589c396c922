"""The settings in force: the environment over `config.toml`, which is read again whenever it changes."""

import logging
import os
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_settings import EnvSettingsSource, InitSettingsSource, PydanticBaseSettingsSource

from willdo.core.errors import InvalidInput
from willdo.core.home import Home, file_stamp, read_text, write_private
from willdo.core.settings import ENVIRONMENT, Settings
from willdo.core.text import decode_text, unix_line_ends

log = logging.getLogger(__name__)

DATABASE_LINE = re.compile(r"""^[ \t]*["']?database_url\b.*\n?""", re.IGNORECASE | re.MULTILINE)


class Config:
    def __init__(
        self, home: Home, environment: Mapping[str, str] | None = None, *, salvage: bool = False
    ) -> None:
        """With `salvage`, a file that cannot be used gives only its `database_url`, as a restore needs."""
        environment = os.environ if environment is None else environment
        self.home = home
        self.problem: str | None = None
        """Why the file on disk cannot be used, if it cannot."""
        self.from_environment = {path: name for name, path in ENVIRONMENT.items() if environment.get(name)}
        self._overrides = {path: environment[name].strip() for path, name in self.from_environment.items()}
        self._stamp = file_stamp(self.home.config)
        try:
            self._settings = self._parse(read_text(self.home.config))
        except InvalidInput as error:
            if not salvage:
                raise
            line = DATABASE_LINE.search(
                unix_line_ends(decode_text(self.home.config.read_bytes(), errors="replace"))
            )
            self._settings, self.problem = self._parse(line[0] if line else ""), str(error)

    @property
    def settings(self) -> Settings:
        if (stamp := file_stamp(self.home.config)) != self._stamp:
            self._stamp = stamp
            try:
                self._settings, self.problem = self._parse(read_text(self.home.config)), None
            except InvalidInput as error:
                self.problem = str(error)
                log.warning("%s The earlier settings stay in force.", error)
        return self._settings

    def update(self, changes: Mapping[str, Any]) -> Settings:
        """Set dotted keys in the file, keeping its comments. `None` removes a key."""
        import tomlkit

        text = read_text(self.home.config)
        self._parse(text)
        document = tomlkit.parse(text)
        for path, value in changes.items():
            _set_key(document, path, value)
        text = tomlkit.dumps(document)
        self._parse(text)
        write_private(self.home.config, text)
        return self.settings

    def _parse(self, text: str) -> Settings:
        try:
            file = InitSettingsSource(Settings, _lower_keys(tomllib.loads(text), Settings))
            # The file is checked alone first, so that the environment does not hide an error in it.
            _from_sources(file)
            return _from_sources(_EnvironmentSource(self._overrides), file)
        except tomllib.TOMLDecodeError as error:
            advice = "Replace its no-break spaces with plain ones." if "\xa0" in text else "Fix that line."
            raise InvalidInput(f"{self.home.config}: {error}. {advice}") from None
        except ValidationError as error:
            raise InvalidInput(" ".join(map(self._explain, error.errors()))) from None

    def _explain(self, error: Mapping[str, Any]) -> str:
        path = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            similar = get_close_matches(path, _dotted_keys(Settings), n=1, cutoff=0.5)
            advice = f"Did you mean {similar[0]}?" if similar else "Remove it."
            return f"{self.home.config}: {path} is not a setting. {advice}"
        cause = error["msg"].removeprefix("Value error, ").replace("valid tuple", 'list, as in ["a", "b"]')
        overridden = path in self._overrides and error["input"] == self._overrides[path]
        source = self.from_environment[path] if overridden else f"{self.home.config}: {path}"
        return f"{source}: {cause.rstrip('.')}."


class _EnvironmentSource(EnvSettingsSource):
    """Takes only the documented variables, by the dotted keys that they set."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        super().__init__(Settings, env_nested_delimiter=".")

    def _load_env_vars(self) -> Mapping[str, str]:
        return self._values


def _from_sources(*sources: PydanticBaseSettingsSource) -> Settings:
    """An earlier source wins over a later one."""
    return Settings(_build_sources=(sources, {}))  # type: ignore[call-arg]


def _set_key(table: Any, path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        table = table.setdefault(_as_written(table, parent), {})
    if value is None:
        table.pop(_as_written(table, last), None)
    else:
        table[_as_written(table, last)] = list(value) if isinstance(value, tuple) else value


def _as_written(table: Mapping[str, Any], key: str) -> str:
    return next((written for written in table if written.lower() == key), key)


def _tables(section: type[BaseModel]) -> dict[str, type[BaseModel]]:
    kinds = {name: field.annotation for name, field in section.model_fields.items()}
    return {
        name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, BaseModel)
    }


def _lower_keys(values: dict[str, Any], section: type[BaseModel]) -> dict[str, Any]:
    """Keys may be in any letter case. A key that is there twice keeps its case, and so is refused."""
    lowered: dict[str, Any] = {}
    for key, value in values.items():
        table = _tables(section).get(key.lower())
        name = key if key.lower() in values or key.lower() in lowered else key.lower()
        lowered[name] = _lower_keys(value, table) if table and isinstance(value, dict) else value
    return lowered


def _dotted_keys(section: type[BaseModel]) -> list[str]:
    inner = [f"{name}.{path}" for name, table in _tables(section).items() for path in _dotted_keys(table)]
    return [*section.model_fields, *inner]
