"""A model that this machine downloads and runs. For admins."""

from dataclasses import asdict

from fastapi import APIRouter

from willdo.core.home import Home
from willdo.core.model import Tier
from willdo.core.values import Record
from willdo.models.installer import Install, Installer
from willdo.models.local import CHOICES, download_size, is_ready
from willdo.server.identity import Admin
from willdo.server.params import Body


class LocalChoice(Record):
    key: str
    title: str
    summary: str
    model: str
    download_bytes: int
    ready: bool
    """It is on this machine already."""


class LocalModels(Record):
    choices: list[LocalChoice]
    install: Install | None
    """The latest since willdo started."""


class DownloadSize(Record):
    download_bytes: int


class InstallOrder(Body):
    model: str
    """A choice's `model`, another Hugging Face repository, or a path on the server."""
    tier: Tier = Tier.FAST


def routes(installer: Installer, home: Home) -> APIRouter:
    router = APIRouter(prefix="/api/settings/local-model", tags=["settings"])

    @router.get("")
    async def show_local_models(me: Admin) -> LocalModels:
        choices = [LocalChoice(**asdict(one), ready=is_ready(one.model, home.models)) for one in CHOICES]
        return LocalModels(choices=choices, install=installer.latest)

    @router.get("/size")
    async def show_download_size(me: Admin, model: str) -> DownloadSize:
        """What is still to be downloaded. Asks the hub, so an error means that it cannot be had."""
        return DownloadSize(download_bytes=await download_size(model, home.models))

    @router.post("/install", status_code=202)
    async def start_install(me: Admin, order: InstallOrder) -> Install:
        """Fetches the model, makes a test call, and if that passes gives it to the tier."""
        return installer.start(order.model, order.tier)

    @router.delete("/install", status_code=204)
    async def cancel_install(me: Admin) -> None:
        await installer.cancel()

    return router
