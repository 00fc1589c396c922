"""Prompts are files in the package. A file of the same name in the home's `prompts/` wins."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

from willdo.core.home import read_text


class Prompts:
    def __init__(self, overrides: Path) -> None:
        self._overrides = overrides

    def render(self, name: str, /, **values: str) -> str:
        override = self._overrides / f"{name}.md"
        if not override.is_file():
            return _shipped(name).substitute(values).strip()
        # A person's own prompt may hold a price in dollars, which must stay as it is.
        return Template(read_text(override)).safe_substitute(values).strip()


@cache
def _shipped(name: str) -> Template:
    return Template(files("willdo").joinpath("prompts", f"{name}.md").read_text("utf-8"))
