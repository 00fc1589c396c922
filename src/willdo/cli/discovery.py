"""Finds the commands in `commands/`, and loads only the one that is used."""

from importlib import import_module
from pathlib import Path

import click

_FOLDER = Path(__file__).with_name("commands")


def names() -> list[str]:
    """A file such as `tools_servers.py` is only a part of a command."""
    return sorted(path.stem for path in _FOLDER.glob("*.py") if path.stem.isalpha())


def load(name: str) -> click.Command:
    command: click.Command = import_module(f"willdo.cli.commands.{name}").command
    command.name, command.help = name, command.help or summary(name)
    return command


def summary(name: str) -> str:
    """Read from the file, since importing every command would make `--help` slow."""
    with (_FOLDER / f"{name}.py").open(encoding="utf-8") as source:
        return source.readline().strip().strip('"')
