"""Start the server at login, so that schedules fire after a reboot."""

import os
import subprocess
import sys
from collections.abc import Sequence

import click

from willdo.cli import background, environment
from willdo.cli.connection import own_home
from willdo.cli.output import json_option, show
from willdo.cli.units import Unit, launchd_agent, systemd_unit
from willdo.core.errors import Unavailable
from willdo.core.home import Home, write_private

_files_only = click.option("--files-only", is_flag=True, help="Tell the service manager nothing.")


@click.group()
def command() -> None:
    """Start the server at login, so that schedules fire after a reboot.

    It is a systemd user unit on Linux, and a launchd agent on macOS.
    """


@command.command()
@_files_only
@json_option
def install(files_only: bool) -> None:
    """Install and start it, with this terminal's settings and PATH."""
    from willdo.core.config import Config

    home = Config(own_home()).home
    home.create()
    home.workspace.mkdir(exist_ok=True)
    unit = _unit(home)
    write_private(unit.path, unit.text)
    if files_only:
        text = f"Wrote {unit.path}."
    else:
        _tell(unit.enable)
        # The service's server takes over from one that a command started.
        background.stop(home)
        _tell(unit.halt, must_work=False)
        _tell(unit.start)
        text = f"Installed {unit.path}. willdo now starts when you log in. {unit.advice}".strip()
    show({"installed": True, "path": str(unit.path)}, text)


@command.command()
@_files_only
@json_option
def uninstall(files_only: bool) -> None:
    """Stop and remove it. Your data stays."""
    unit = _unit(own_home())
    was_installed = unit.path.exists()
    if was_installed and not files_only:
        _tell([*unit.halt, *unit.disable], must_work=False)
    unit.path.unlink(missing_ok=True)
    text = f"Removed {unit.path}." if was_installed else "The service is not installed."
    show({"installed": False, "path": str(unit.path)}, text)


@command.command()
@json_option
def status() -> None:
    """Say whether it is installed, and whether the server is running."""
    home = own_home()
    path, is_running = _unit(home).path, bool(background.find(home))
    service = f"installed at {path}" if path.exists() else "not installed: `willdo service install` does that"
    show(
        {"installed": path.exists(), "path": str(path), "running": is_running},
        f"The service is {service}. willdo is {'running' if is_running else 'not running'}.",
    )


def _unit(home: Home) -> Unit:
    # PATH is how MCP servers such as `npx` and `uvx` are found.
    kept = {name: os.environ[name] for name in ("PATH", "WILLDO_TOKEN") if os.environ.get(name)}
    variables = environment.settings() | kept | {"WILLDO_HOME": str(home.folder)}
    describe = launchd_agent if sys.platform == "darwin" else systemd_unit
    return describe(home, background.SERVE, variables)


def _tell(commands: Sequence[Sequence[str]], must_work: bool = True) -> None:
    for words in commands:
        try:
            done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            fault = done.returncode and (done.stderr.strip() or f"exit status {done.returncode}")
        except FileNotFoundError:
            fault = f"there is no {words[0]} on this machine"
        if fault and must_work:
            raise Unavailable(
                f"The service's file is written, but `{' '.join(words)}` failed: {fault}. "
                "Mend that and install again, or have your own supervisor run `willdo serve`."
            )
