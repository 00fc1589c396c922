"""Finds out how a willdo is doing: from its server if one answers, and otherwise from its home."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from willdo.cli import checks, home_checks
from willdo.cli.api import Api
from willdo.cli.checks import Check, Health
from willdo.cli.connection import is_remote, running
from willdo.cli.output import Json
from willdo.core.config import Config
from willdo.core.errors import WilldoError
from willdo.core.home import Home
from willdo.core.model import Tier
from willdo.core.zones import find_zone
from willdo.models.router import Router
from willdo.models.tiers import targets
from willdo.store.people import OWNER
from willdo.tools.mcp.servers import McpServers

_CONNECTING_SECONDS = 20
_MODELS = "/api/settings/models"


def examine(home: Home) -> Iterator[Check]:
    """It starts no server, so that it works when none can start."""
    if is_remote() and (api := running()):
        yield from _through_server(api)
        return
    try:
        config = Config(home)
    except (WilldoError, OSError) as error:
        yield Check(
            "settings", Health.FAILED, str(error), "Nothing else can be checked until that is mended."
        )
        return
    yield Check("settings", Health.OK, f"{home.config} can be read." if home.config.exists() else "Defaults.")
    yield from home_checks.of_folder(home)
    yield home_checks.of_database(config)
    yield home_checks.of_tool_search(home)
    if api := _answering():
        yield from _through_server(api)
    else:
        yield from _without_server(config)


def _answering() -> Api | None:
    with suppress(WilldoError):
        return api if (api := running()) and api.get("/health") else None
    return None


def _through_server(api: Api) -> Iterator[Check]:
    try:
        yield Check("server", Health.OK, f"willdo {api.get('/api/status')['version']} answers at {api.url}.")
        settings, zone = api.get("/api/settings"), api.get("/api/me")["zone"]
        if settings["problem"]:
            yield Check("settings", Health.FAILED, settings["problem"], "The earlier ones stay until then.")
        yield _of_zone(zone, zone != settings["zone"] or settings["is_zone_chosen"])
        yield from checks.of_servers(_settled_servers(api))
        yield from checks.of_channels(api.items("/api/channels"))
        yield from checks.of_model("model", api.post(f"{_MODELS}/fast/test"))
        models = api.get(_MODELS)
        if _place(models["fast"]["status"]) != _place(models["deep"]["status"]):
            yield from checks.of_model("deep model", api.post(f"{_MODELS}/deep/test"))
    except WilldoError as error:
        yield Check("server", Health.FAILED, str(error), "See `willdo logs`, and try `willdo restart`.")


def _without_server(config: Config) -> Iterator[Check]:
    settings = config.settings
    yield home_checks.of_stopped_server(config)
    yield _of_zone(settings.zone.key, bool(settings.timezone))
    yield from checks.of_servers(asyncio.run(_tried_servers(config)))
    yield from home_checks.of_channels(config)
    yield from checks.of_model("model", asyncio.run(_trial(config, Tier.FAST)))
    if len({target.settings for target in targets(settings, {}).values()}) > 1:
        yield from checks.of_model("deep model", asyncio.run(_trial(config, Tier.DEEP)))


def _of_zone(zone: str, is_chosen: bool) -> Check:
    return checks.of_zone(zone, f"{datetime.now(find_zone(zone)):%H:%M}", is_chosen)


def _place(status: Json) -> Json:
    return status and (status["base_url"], status["model"])


def _settled_servers(api: Api) -> Json:
    deadline = time.monotonic() + _CONNECTING_SECONDS
    while True:
        listed = api.get("/api/settings/servers")
        is_early = any(one["state"] == "connecting" and not one["error"] for one in listed["items"])
        if not is_early or time.monotonic() > deadline:
            return listed
        time.sleep(0.2)


async def _tried_servers(config: Config) -> Json:
    servers = McpServers(config)
    await servers.start()
    try:
        await servers.settle(OWNER, _CONNECTING_SECONDS)
        return {"items": [one.model_dump() for one in servers.status()], "problem": servers.problem}
    finally:
        await servers.stop()


async def _trial(config: Config, tier: Tier) -> Json:
    router = Router(config)
    try:
        return (await router.test(tier)).model_dump()
    finally:
        await router.aclose()
