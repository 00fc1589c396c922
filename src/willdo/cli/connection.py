"""Finds the server that a command should talk to."""

import json
import os

from willdo.cli.api import Api
from willdo.core.errors import Unavailable
from willdo.core.home import Home


def connect() -> Api:
    """The server at `WILLDO_URL`, or this home's."""
    if api := running():
        return api
    raise Unavailable("willdo is not running. Run `willdo serve`.")


def running() -> Api | None:
    """The same, but starts nothing."""
    home = Home()
    if url := os.environ.get("WILLDO_URL"):
        return Api(url, os.environ["WILLDO_TOKEN"])
    if home.server_file.exists():
        return Api(json.loads(home.server_file.read_text())["url"], home.owner_token())
    return None
