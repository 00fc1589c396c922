"""`willdo` itself: chooses the command, and turns its errors into words and an exit status."""

import sys
from typing import Any

import click

from willdo import __version__
from willdo.cli import discovery
from willdo.cli.exits import report
from willdo.core.errors import WilldoError


class Root(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return discovery.names()

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return discovery.load(name) if name in discovery.names() else None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, discovery.summary(name)) for name in discovery.names()])

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (WilldoError, OSError) as error:
            sys.exit(report(error))


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="willdo %(version)s")
def willdo() -> None:
    """A self-hosted assistant that does what it said it would do."""
