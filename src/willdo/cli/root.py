"""`willdo` itself: chooses the command, and turns its errors into words and an exit status."""

import sys
from typing import Any

import click

from willdo import __version__
from willdo.cli import discovery
from willdo.cli.exits import report
from willdo.cli.output import json_option, note, one_line
from willdo.core.errors import WilldoError

_LONGEST_COMMAND_WORDS = 3


class Root(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return discovery.names()

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return discovery.load(name) if name in discovery.names() else None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, discovery.summary(name)) for name in discovery.names()])

    def resolve_command(
        self, context: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help" and len(args) == 1:
            self.main(["--help"], "willdo")
        if args[0] == "help" and args[1] in discovery.names():
            args = [*args[1:], "--help"]
        elif args[0] not in discovery.names() and not context.resilient_parsing:
            _check_is_chat(context, args)
            args = ["ask", *args]
        return super().resolve_command(context, args)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (WilldoError, OSError) as error:
            sys.exit(report(error))


@click.group(
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar='["TEXT" | COMMAND [ARGS]...]',
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="willdo %(version)s")
@json_option
@click.pass_context
def willdo(context: click.Context) -> None:
    """A self-hosted assistant that does what it said it would do.

    \b
    willdo                                         opens the page
    willdo "remind me in 10 minutes to stretch"    says one thing
    willdo COMMAND --help                          explains a command
    """
    if not context.invoked_subcommand:
        from willdo.cli.welcome import welcome

        welcome(context)


def _check_is_chat(context: click.Context, args: list[str]) -> None:
    """Quoted words are chat. A bare word may be a slip, so it is refused if it is near a command."""
    word = one_line(args[0], 50)
    if not word.replace("-", "").isalnum():
        return
    near = _nearest(word.lower())
    is_sentence = len(args) > _LONGEST_COMMAND_WORDS and not any(arg.startswith("-") for arg in args)
    if near and not is_sentence:
        context.fail(f"No such command '{word}'. Did you mean `willdo {near}`? To chat, use `willdo ask`.")
    note(f"'{word}' is not a command, so this goes to the chat.", dim=True)


def _nearest(word: str) -> str | None:
    from difflib import get_close_matches

    names = [*discovery.names(), "--version", "--help"]
    near = [name for name in names if sorted(name) == sorted(word)]
    near += get_close_matches(word, names, n=1, cutoff=0.75)
    near += [name for name in names if len(word) > 2 and name.startswith(word)]
    return near[0] if near else None
