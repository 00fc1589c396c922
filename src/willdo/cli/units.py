"""What systemd and launchd must be told to keep a home's server running."""

import hashlib
import json
import os
import plistlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from willdo.cli.exits import Exit
from willdo.core.home import Home

Commands = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Unit:
    path: Path
    text: str
    start: Commands
    halt: Commands
    enable: Commands = ()
    disable: Commands = ()
    advice: str = ""


def systemd_unit(home: Home, command: Sequence[str], variables: Mapping[str, str]) -> Unit:
    name, systemctl = f"{_name(home)}.service", ["systemctl", "--user"]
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
        f"RestartPreventExitStatus={Exit.INVALID}",
        # The server ends its MCP children itself, after the calls that they are making.
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return Unit(
        path=Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user" / name,
        text="\n".join(lines) + "\n",
        enable=[[*systemctl, "daemon-reload"], [*systemctl, "enable", name]],
        disable=[[*systemctl, "disable", name]],
        start=[[*systemctl, "start", name]],
        halt=[[*systemctl, "stop", name]],
        advice="To have it run while you are logged out, too: `loginctl enable-linger`.",
    )


def launchd_agent(home: Home, command: Sequence[str], variables: Mapping[str, str]) -> Unit:
    label, domain = f"local.{_name(home)}", f"gui/{os.getuid()}"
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
    return Unit(
        path=path,
        text=plistlib.dumps(agent).decode(),
        start=[["launchctl", "bootstrap", domain, str(path)]],
        halt=[["launchctl", "bootout", f"{domain}/{label}"]],
    )


def _name(home: Home) -> str:
    """Each home has a service of its own."""
    if home.folder == user_data_path("willdo"):
        return "willdo"
    return f"willdo-{hashlib.blake2s(bytes(home.folder), digest_size=4).hexdigest()}"


def _quoted(word: str) -> str:
    """systemd reads the escapes of a JSON string."""
    return _literal(json.dumps(word, ensure_ascii=False))


def _literal(text: str) -> str:
    return text.replace("%", "%%")
