"""The commands for the server process: `serve`, `stop`, `restart`, `status`, `login`, `logs` and `doctor`.

`welcome` is what `willdo` does when it is given no command.
"""

import gc
import json
import os
import sys
import sysconfig
import time
import webbrowser
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from willdo.cli import daemon
from willdo.cli.client import connect, connect_if_running, fetch_status, local_home, show_unread
from willdo.cli.output import (
    ExitCode,
    Json,
    echo,
    echo_err,
    format_time,
    has_terminal,
    json_option,
    print_json,
    show,
    wants_json,
)
from willdo.cli.root import load_command
from willdo.core.errors import WilldoError
from willdo.core.home import Home


def welcome(context: click.Context) -> None:
    api = connect()
    if not api.get("/api/status")["has_model"]:
        _offer_setup(context)
        api = connect() if has_terminal() else api
    link = api.post("/api/sign-in-links")
    show(link, f"willdo is at {link['url']}")
    # With no desktop, a browser would be one that takes over the terminal.
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        webbrowser.open(link["url"])


def _offer_setup(context: click.Context) -> None:
    if not (has_terminal() and click.confirm("No model is set. Choose one now?", default=True, err=True)):
        echo_err("Chat needs a model: `willdo setup` chooses one. Reminders and written plans work without.")
        return
    setup = load_command("setup")
    try:
        with setup.make_context("setup", [], parent=context) as inner:
            setup.invoke(inner)
    except WilldoError as error:
        # The page can set a model too, so it is still opened.
        echo_err(error, fg="yellow")


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), help="The port, or 0 for any.  [default: 8321]"
)
@click.option("--any-port", is_flag=True, help="Take a free port if the default one is in use.")
def serve_command(host: str | None, port: int | None, any_port: bool) -> None:
    # At the default threshold of 700, garbage collection during imports takes a seventh of the start-up time.
    gc.set_threshold(20_000)
    from willdo.core.config import Config

    # An error in the settings is reported before the server's slow imports.
    home = Config(Home()).home
    from willdo.app.serve import serve

    # What was installed beside willdo, such as `uvx`, is found although the environment is not activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    flags = [f"--{name}={value}" for name, value in {"host": host, "port": port}.items() if value is not None]
    serve(home, host, port, _announce, any_port, {"environment": daemon.variable_hashes(), "flags": flags})


def _announce(address: str) -> None:
    if has_terminal():
        echo_err(
            f"willdo is at {address}. `willdo login` prints a link that signs you in, and Ctrl-C stops it."
        )


@click.command()
@json_option
def stop_command() -> None:
    stopped = daemon.stop_server(local_home())
    text = "Stopped. No schedule fires until willdo starts again." if stopped else "willdo is not running."
    show({"stopped": stopped}, text)


@click.command()
@json_option
def restart_command() -> None:
    from willdo.core.config import Config

    # A server that works is not stopped for settings that cannot start.
    home = Config(local_home()).home
    flags = (daemon.find_server(home) or {}).get("flags", [])
    daemon.stop_server(home)
    server = daemon.start_server(home, flags)
    if wants_json():
        print_json({name: server[name] for name in ("url", "pid", "version")})


@click.command()
@json_option
def status_command() -> None:
    """Say whether the server is running, and what waits for you. Exits with 1 if it is not."""
    home = Home()
    if not (api := connect_if_running()):
        show({"running": False, "home": str(home.folder)}, "willdo is not running. `willdo` starts it.")
        sys.exit(ExitCode.FAILED)
    status, server = fetch_status(api), daemon.find_server(home)
    local = {"pid": server["pid"], "home": str(home.folder)} if server and server["url"] == api.url else {}
    lines = [f"willdo {status['version']} is running at {api.url}."]
    if local:
        lines.append(f"It is process {local['pid']}, and its home is {local['home']}.")
    if not status["has_model"]:
        lines.append("No model is set: `willdo setup` chooses one.")
    if status["open_questions"]:
        lines.append(f"Questions that wait for you: {status['open_questions']}. See `willdo questions`.")
    show_unread(api)
    show({"running": True, "url": api.url, **local, **status}, "\n".join(lines))


@click.command()
@json_option
def login_command() -> None:
    link = connect().post("/api/sign-in-links")
    show(link, link["url"])


@click.command()
@click.option(
    "-n",
    "--lines",
    metavar="N",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    help="Entries to show.",
)
@click.option("-f", "--follow", is_flag=True, help="Go on showing new entries.")
@json_option
def logs_command(lines: int, follow: bool) -> None:
    log = local_home().log
    earlier, latest = _read_lines(log.with_name(f"{log.name}.1")), _read_lines(log)
    entries = [_parse_entry(line) for line in deque((earlier + latest).splitlines(), lines)]
    if not follow:
        show({"items": entries}, lambda: _print_log(entries))
        return
    with suppress(KeyboardInterrupt):
        for entry in entries:
            show(entry, _format_entry(entry))
        for entry in map(_parse_entry, _new_lines(log, len(latest))):
            show(entry, _format_entry(entry))


def _print_log(entries: list[Json]) -> None:
    if entries:
        echo("\n".join(map(_format_entry, entries)))
    else:
        echo_err("The log is empty.")


def _new_lines(log: Path, offset: int) -> Iterator[bytes]:
    while True:
        time.sleep(0.2)
        with suppress(FileNotFoundError):
            offset = offset if log.stat().st_size >= offset else 0
        new = _read_lines(log, offset)
        offset += len(new)
        yield from new.splitlines()


def _read_lines(path: Path, offset: int = 0) -> bytes:
    """Reads whole lines only, since the server may still be writing the last one."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read()
    except FileNotFoundError:
        return b""
    return content[: content.rfind(b"\n") + 1]


def _parse_entry(line: bytes) -> Json:
    """What the server printed rather than logged has only a message."""
    with suppress(ValueError):
        if isinstance(entry := json.loads(line), dict) and entry.keys() >= {"time", "level", "message"}:
            return entry
    return {"message": line.decode(errors="replace")}


def _format_entry(entry: Json) -> str:
    run = entry.get("run_id") and f"[{entry['run_id']}]"
    head = " ".join(filter(None, [format_time(entry.get("time")), entry.get("level"), run, entry["message"]]))
    return "\n".join(filter(None, [head, entry.get("traceback")]))


@click.command()
@json_option
def doctor_command() -> None:
    from willdo.cli.doctor import check_and_report

    sys.exit(check_and_report(Home()))
