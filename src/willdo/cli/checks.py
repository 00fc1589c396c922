"""What `willdo doctor` concludes from what it has found out."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from willdo.cli.output import Json

SMALLEST_WINDOW = 4_096


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    name: str
    status: Health
    detail: str
    mend: str | None = None


def of_model(name: str, trial: Json) -> Iterator[Check]:
    if not trial["ok"]:
        yield Check(name, Health.FAILED, trial["cause"], "`willdo setup` chooses a model and tests it.")
        return
    calls = "are native" if trial["native_tools"] else "are read from its text"
    yield Check(
        name, Health.OK, f"{trial['model']} answered in {trial['seconds']:.1f} s. Tool calls {calls}."
    )
    yield _of_window(name.replace("model", "window"), trial["window"])


def of_servers(listed: Json) -> Iterator[Check]:
    if listed["problem"]:
        yield Check("mcp.json", Health.FAILED, listed["problem"], "Mend that file. It applies at once.")
    elif not listed["items"]:
        yield Check("MCP servers", Health.OK, "There are none. `willdo tools add` adds one.")
    yield from map(_of_server, listed["items"])


def of_channels(channels: list[Json]) -> Iterator[Check]:
    if not channels:
        yield Check("channels", Health.OK, "There are none, so notices go to the inbox alone.")
    for channel in channels:
        name = f"channel {channel['kind']}"
        if channel["problem"]:
            mend = "Mend the cause, then send a test with `willdo channels test`."
            yield Check(name, Health.FAILED, f"{channel['label']}: {channel['problem']}", mend)
        else:
            yield Check(name, Health.OK, f"{channel['label']}: no delivery is failing.")


def of_zone(zone: str, clock: str, is_chosen: bool) -> Check:
    detail = f"{zone}, where it is {clock}."
    if is_chosen or zone.removeprefix("Etc/") not in ("UTC", "GMT", "Universal"):
        return Check("zone", Health.OK, detail)
    mend = "If that is not your time, set WILLDO_TZ or `timezone` in config.toml, as in Europe/Berlin."
    return Check("zone", Health.WARNING, f"{detail} No zone is set, and this is the machine's.", mend)


def _of_window(name: str, window: int | None) -> Check:
    if window is None:
        detail = "The endpoint does not say, so willdo learns it at the first overflow."
        return Check(name, Health.WARNING, detail, "If you know it, set `window` in the model's settings.")
    if window < SMALLEST_WINDOW:
        mend = "Raise it where the model is served (OLLAMA_CONTEXT_LENGTH, llama.cpp's -c), and in `window`."
        return Check(name, Health.FAILED, f"{window:,} tokens, and willdo needs {SMALLEST_WINDOW:,}.", mend)
    return Check(name, Health.OK, f"{window:,} tokens.")


def _of_server(server: Json) -> Check:
    name = f"MCP server {server['name']}"
    match server["state"]:
        case "connected" if server["set_aside"]:
            detail = " ".join(f"{tool} is set aside. {why}" for tool, why in server["set_aside"].items())
            return Check(name, Health.WARNING, detail, "Update the server, or tell its makers.")
        case "connected":
            return Check(name, Health.OK, f"Connected, with {len(server['tools'])} tools.")
        case "disabled":
            return Check(name, Health.SKIPPED, "It is disabled in mcp.json.")
        case "needs_sign_in":
            return Check(name, Health.FAILED, "It wants a sign-in.", "`willdo tools servers` has the link.")
    cause = server["error"] or "It is still connecting, and has not answered."
    mend = f"Mend its entry in mcp.json, or run `willdo tools remove {server['name']}`."
    return Check(name, Health.FAILED, cause, mend)
