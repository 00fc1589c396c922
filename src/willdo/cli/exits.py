"""How a command ends."""

from enum import IntEnum

import click

from willdo.cli.output import Json, note, print_json, wants_json
from willdo.core.errors import InvalidInput, WilldoError, error_class


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    INVALID = 2
    WAITING = 3


class Refused(WilldoError):
    """The server answered with an error."""

    def __init__(self, status: int, body: Json) -> None:
        super().__init__(body["error"])
        self.status = status
        self.body = body


def report(error: WilldoError | OSError) -> Exit:
    note(error, fg="red")
    if wants_json() and not click.get_current_context().meta.get("willdo.printed"):
        own = {"error": str(error), "class": error_class(error)}
        print_json(error.body if isinstance(error, Refused) else own)
    is_invalid = isinstance(error, InvalidInput) or getattr(error, "status", None) in (400, 413, 422)
    return Exit.INVALID if is_invalid else Exit.FAILED
