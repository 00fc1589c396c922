"""Finds the server that a command should talk to."""

import os
import time
from contextlib import suppress
from urllib.parse import urlsplit

from willdo import __version__
from willdo.cli import background, environment
from willdo.cli.api import Api, Unreachable
from willdo.cli.exits import Refused
from willdo.cli.notices import show_unread
from willdo.cli.output import Json, note, tell_times_in
from willdo.core.errors import InvalidInput, Unauthorized
from willdo.core.home import Home

RECONNECT_SECONDS = 90


def connect(notices: bool = True) -> Api:
    """The server at `WILLDO_URL`, or this home's, which is started if need be."""
    home = Home()
    api = running() or _local(home, background.start(home))
    if greet(api)["unread_notices"] and notices:
        show_unread(api)
    return api


def running() -> Api | None:
    """The same, but starts nothing."""
    if url := os.environ.get("WILLDO_URL", "").strip():
        return _remote(url)
    home = Home()
    server = background.find(home)
    return _local(home, server) if server else None


def greet(api: Api) -> Json:
    """The server's status, after a warning for each way in which it is not what the person would expect."""
    try:
        status = api.get("/api/status")
    except Refused as refusal:
        if refusal.status != 401:
            raise
        mend = "" if is_remote() else ", or run `willdo restart` to make this one the owner's"
        raise Unauthorized(f"willdo at {api.url} refused the token. Check WILLDO_TOKEN{mend}.") from None
    tell_times_in(lambda: api.get("/api/me")["zone"])
    for warning in _warnings(status):
        note(f"Warning: {warning}", fg="yellow")
    return status


def reconnect(api: Api) -> bool:
    """Waits for the server to come back, perhaps on another port. It may have been stopped on purpose."""
    deadline = time.monotonic() + RECONNECT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.2)
        with suppress(Unreachable):
            if (found := running()) and found.get("/health"):
                api.url = found.url
                return True
    return False


def own_home() -> Home:
    """For what can only be done to a server on this machine."""
    home, api = Home(), running()
    if api and api.url != (background.find(home) or {}).get("url"):
        raise InvalidInput("This works on this machine's willdo, and WILLDO_URL names another. Unset it.")
    return home


def is_remote() -> bool:
    return bool(os.environ.get("WILLDO_URL", "").strip())


def _warnings(status: Json) -> list[str]:
    warnings = []
    server = {} if is_remote() else background.find(Home()) or {}
    if status["version"] != __version__:
        mend = "`willdo restart` runs this one." if server else "Some commands may not work."
        warnings.append(f"the server is version {status['version']}, and this is {__version__}. {mend}")
    if "environment" in server and (names := environment.differences(server["environment"])):
        warnings.append(
            f"the server was started with other settings ({', '.join(names)}). "
            "`willdo restart` gives it this terminal's."
        )
    if status["config_problem"]:
        warnings.append(f"{status['config_problem']} The earlier settings stay in force.")
    return warnings


def _local(home: Home, server: Json) -> Api:
    return Api(server["url"], home.owner_token())


def _remote(url: str) -> Api:
    if not _is_address(url):
        raise InvalidInput("WILLDO_URL must be a whole address, such as https://willdo.example.org.")
    # The home's own token is never sent to an address from the environment.
    if not (token := os.environ.get("WILLDO_TOKEN", "").strip()):
        raise InvalidInput("WILLDO_URL needs WILLDO_TOKEN. Set it to your token on that server.")
    return Api(url, token)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
