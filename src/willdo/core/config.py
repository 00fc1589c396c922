"""The settings in force: `config.toml` under the environment, read again whenever the file changes."""

import logging
import os
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from willdo.core.errors import InvalidInput
from willdo.core.home import Home, file_stamp, read_text, write_private
from willdo.core.settings import ENVIRONMENT, Settings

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
        """Why the file on disk is not the one in force."""
        self.from_environment = {place: name for name, place in ENVIRONMENT.items() if environment.get(name)}
        self._overrides = {place: environment[name].strip() for place, name in self.from_environment.items()}
        self._stamp = file_stamp(self.home.config)
        try:
            self._settings = self._parse(read_text(self.home.config))
        except InvalidInput as error:
            if not salvage:
                raise
            line = DATABASE_LINE.search(self.home.config.read_text("utf-8-sig", errors="replace"))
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
        for place, value in changes.items():
            _put(document, place, value)
        text = tomlkit.dumps(document)
        self._parse(text)
        write_private(self.home.config, text)
        return self.settings

    def _parse(self, text: str) -> Settings:
        try:
            values = _lower_keys(tomllib.loads(text), Settings)
            Settings.model_validate(values)
            for place, value in self._overrides.items():
                _put(values, place, value)
            return Settings.model_validate(values)
        except tomllib.TOMLDecodeError as error:
            mend = "Replace its no-break spaces with plain ones." if "\xa0" in text else "Mend that line."
            raise InvalidInput(f"{self.home.config}: {error}. {mend}") from None
        except ValidationError as error:
            raise InvalidInput(" ".join(self._explain(fault) for fault in error.errors())) from None

    def _explain(self, fault: Mapping[str, Any]) -> str:
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            near = get_close_matches(place, _places(Settings), n=1, cutoff=0.5)
            mend = f"Did you mean {near[0]}?" if near else "Remove it."
            return f"{self.home.config}: {place} is not a setting. {mend}"
        cause = fault["msg"].removeprefix("Value error, ").replace("valid tuple", 'list, as in ["a", "b"]')
        overridden = place in self._overrides and fault["input"] == self._overrides[place]
        source = self.from_environment[place] if overridden else f"{self.home.config}: {place}"
        return f"{source}: {cause.rstrip('.')}."


def _put(table: Any, place: str, value: Any) -> None:
    *parents, last = place.split(".")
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
    """Settings may be typed in any letter case. One typed twice keeps its case, and so is refused."""
    lowered: dict[str, Any] = {}
    for key, value in values.items():
        table = _tables(section).get(key.lower())
        name = key if key.lower() in values or key.lower() in lowered else key.lower()
        lowered[name] = _lower_keys(value, table) if table and isinstance(value, dict) else value
    return lowered


def _places(section: type[BaseModel]) -> list[str]:
    inner = [f"{name}.{place}" for name, table in _tables(section).items() for place in _places(table)]
    return [*section.model_fields, *inner]
