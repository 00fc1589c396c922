"""Run the server in the foreground."""

import gc
import os
import sysconfig

import click

from willdo.cli import environment
from willdo.cli.output import has_terminal, note
from willdo.core.home import Home


@click.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), help="The port, or 0 for any.  [default: 8321]"
)
@click.option("--any-port", is_flag=True, help="Take a free port if the default one is in use.")
def command(host: str | None, port: int | None, any_port: bool) -> None:
    # At the default of 700, a seventh of the start goes on looking for garbage among the imports.
    gc.set_threshold(20_000)
    from willdo.core.config import Config

    # A fault in the settings is told before the server's slow imports.
    home = Config(Home()).home
    from willdo.app.serve import serve

    # What was installed beside willdo, such as `uvx`, is found although the environment is not activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    flags = [f"--{name}={value}" for name, value in {"host": host, "port": port}.items() if value is not None]
    serve(home, host, port, _announce, any_port, {"environment": environment.marks(), "flags": flags})


def _announce(address: str) -> None:
    if has_terminal():
        note(f"willdo is at {address}. `willdo login` prints a link that signs you in, and Ctrl-C stops it.")
