"""`willdo service`, which has systemd or launchd start the server at login."""

import hashlib
import json
import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
from platformdirs import user_data_path

from willdo.cli import daemon
from willdo.cli.client import local_home
from willdo.cli.output import ExitCode, json_option, show
from willdo.core.errors import Unavailable
from willdo.core.home import Home, write_private

_files_only = click.option("--files-only", is_flag=True, help="Tell the service manager nothing.")


Commands = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ServiceDefinition:
    path: Path
    text: str
    start: Commands
    stop: Commands
    enable: Commands = ()
    disable: Commands = ()
    advice: str = ""


@click.group()
def service_command() -> None:
    """Start the server at login, so that schedules fire after a reboot.

    It is a systemd user unit on Linux, and a launchd agent on macOS.
    """


@service_command.command("install")
@_files_only
@json_option
def service_install(files_only: bool) -> None:
    """Install and start it, with this terminal's settings and PATH."""
    from willdo.core.config import Config

    home = Config(local_home()).home
    home.create()
    home.workspace.mkdir(exist_ok=True)
    definition = _definition(home)
    write_private(definition.path, definition.text)
    if files_only:
        text = f"Wrote {definition.path}."
    else:
        _run_commands(definition.enable)
        # The service's server takes over from one that a command started.
        daemon.stop_server(home)
        _run_commands(definition.stop, must_work=False)
        _run_commands(definition.start)
        text = f"Installed {definition.path}. willdo now starts when you log in. {definition.advice}".strip()
    show({"installed": True, "path": str(definition.path)}, text)


@service_command.command("uninstall")
@_files_only
@json_option
def service_uninstall(files_only: bool) -> None:
    """Stop and remove it. Your data stays."""
    definition = _definition(local_home())
    was_installed = definition.path.exists()
    if was_installed and not files_only:
        _run_commands([*definition.stop, *definition.disable], must_work=False)
    definition.path.unlink(missing_ok=True)
    text = f"Removed {definition.path}." if was_installed else "The service is not installed."
    show({"installed": False, "path": str(definition.path)}, text)


@service_command.command("status")
@json_option
def service_status() -> None:
    """Say whether it is installed, and whether the server is running."""
    home = local_home()
    path, is_running = _definition(home).path, bool(daemon.find_server(home))
    service = f"installed at {path}" if path.exists() else "not installed: `willdo service install` does that"
    show(
        {"installed": path.exists(), "path": str(path), "running": is_running},
        f"The service is {service}. willdo is {'running' if is_running else 'not running'}.",
    )


def _definition(home: Home) -> ServiceDefinition:
    # PATH is how MCP servers such as `npx` and `uvx` are found.
    kept = {name: os.environ[name] for name in ("PATH", "WILLDO_TOKEN") if os.environ.get(name)}
    variables = daemon.setting_variables() | kept | {"WILLDO_HOME": str(home.folder)}
    describe = launchd_agent if sys.platform == "darwin" else systemd_unit
    return describe(home, daemon.SERVE_COMMAND, variables)


def _run_commands(commands: Sequence[Sequence[str]], must_work: bool = True) -> None:
    for words in commands:
        try:
            done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            problem = done.returncode and (done.stderr.strip() or f"exit status {done.returncode}")
        except FileNotFoundError:
            problem = f"there is no {words[0]} on this machine"
        if problem and must_work:
            raise Unavailable(
                f"The service's file is written, but `{' '.join(words)}` failed: {problem}. "
                "Fix that and install again, or have your own supervisor run `willdo serve`."
            )


def systemd_unit(home: Home, command: Sequence[str], variables: Mapping[str, str]) -> ServiceDefinition:
    name, systemctl = f"{_service_name(home)}.service", ["systemctl", "--user"]
    lines = [
        "[Unit]",
        "Description=willdo",
        "",
        "[Service]",
        f"ExecStart={' '.join(map(_quoted, command))}",
        f"WorkingDirectory={_literal(str(home.workspace))}",
        *(f"Environment={_quoted(f'{variable}={value}')}" for variable, value in variables.items()),
        f"StandardOutput=append:{_literal(str(home.log))}",
        "Restart=on-failure",
        "RestartSec=5",
        f"RestartPreventExitStatus={ExitCode.INVALID}",
        # The server ends its MCP children itself, after the calls that they are making.
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return ServiceDefinition(
        path=Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user" / name,
        text="\n".join(lines) + "\n",
        enable=[[*systemctl, "daemon-reload"], [*systemctl, "enable", name]],
        disable=[[*systemctl, "disable", name]],
        start=[[*systemctl, "start", name]],
        stop=[[*systemctl, "stop", name]],
        advice="To have it run while you are logged out, too: `loginctl enable-linger`.",
    )


def launchd_agent(home: Home, command: Sequence[str], variables: Mapping[str, str]) -> ServiceDefinition:
    label, domain = f"local.{_service_name(home)}", f"gui/{os.getuid()}"
    path = Path.home() / "Library" / "LaunchAgents" / f"{label}.plist"
    agent = {
        "Label": label,
        "ProgramArguments": list(command),
        "WorkingDirectory": str(home.workspace),
        "EnvironmentVariables": dict(variables),
        "StandardOutPath": str(home.log),
        "StandardErrorPath": str(home.log),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
    }
    return ServiceDefinition(
        path=path,
        text=plistlib.dumps(agent).decode(),
        start=[["launchctl", "bootstrap", domain, str(path)]],
        stop=[["launchctl", "bootout", f"{domain}/{label}"]],
    )


def _service_name(home: Home) -> str:
    """Each home has a service of its own."""
    if home.folder == user_data_path("willdo"):
        return "willdo"
    return f"willdo-{hashlib.blake2s(bytes(home.folder), digest_size=4).hexdigest()}"


def _quoted(word: str) -> str:
    """systemd reads the escapes of a JSON string."""
    return _literal(json.dumps(word, ensure_ascii=False))


def _literal(text: str) -> str:
    return text.replace("%", "%%")
