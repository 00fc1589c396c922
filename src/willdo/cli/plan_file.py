"""Plan files, in any of their forms."""

from pathlib import Path

import click

from willdo.cli.output import Json
from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import PLAN_BYTES


def read(path: str | Path) -> Json:
    from willdo.plans import read_plan

    return read_plan(text(path), str(path)).to_json()


def text(path: str | Path) -> str:
    """`-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            content: bytes = file.read(PLAN_BYTES + 1)
        if len(content) > PLAN_BYTES:
            raise TooLarge(f"{path} is larger than {PLAN_BYTES:,} bytes. Split it.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}. Give the path of a plan file.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
