"""Fetches a local model in the background, tests it, and only then saves it in the settings."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from enum import StrEnum

from willdo.core.config import Config
from willdo.core.errors import Conflict, WilldoError
from willdo.core.model import Tier
from willdo.core.settings import ModelSettings
from willdo.core.telemetry import explain
from willdo.core.values import Record
from willdo.models.local import Progress, fetch_model, is_ready
from willdo.models.local.fetch import OnProgress
from willdo.models.local.names import HubModel, parse_model_name, require_local_extra
from willdo.models.router import Router, Trial
from willdo.models.tiers import config_edits, preview_change

log = logging.getLogger(__name__)


class InstallStage(StrEnum):
    DOWNLOADING = "downloading"
    CONVERTING = "converting"
    TESTING = "testing"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Install(Record):
    model: str
    stage: InstallStage = InstallStage.DOWNLOADING
    done_bytes: int = 0
    total_bytes: int = 0
    """The total of this stage, which is 0 until it is known."""
    error: str | None = None
    trial: Trial | None = None


class Installer:
    def __init__(
        self, config: Config, router: Router, fetch_embeddings: Callable[[OnProgress], Awaitable[None]]
    ) -> None:
        self.latest: Install | None = None
        self._config, self._router = config, router
        self._fetch_embeddings = fetch_embeddings
        self._task: asyncio.Task[None] | None = None

    def start(self, model: str, tier: Tier) -> Install:
        """Starting the install that is already under way returns that install."""
        source = parse_model_name(model)
        model = model.strip() if isinstance(source, HubModel) else str(source)
        if self.latest and self._task and not self._task.done():
            if self.latest.model != model:
                raise Conflict(f"{self.latest.model} is being set up. Wait for it, or cancel it first.")
            return self.latest
        require_local_extra("xllamacpp")
        change = ModelSettings(local=model)
        draft = preview_change(self._config, tier, change)
        self.latest = Install(model=model)
        self._task = asyncio.create_task(self._install(model, tier, change, draft))
        return self.latest

    async def cancel(self) -> None:
        """What has arrived is kept, and the next start goes on from there."""
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])
            self._report(stage=InstallStage.CANCELLED)

    async def _install(self, model: str, tier: Tier, change: ModelSettings, draft: ModelSettings) -> None:
        folder = self._config.home.models
        try:
            is_download = isinstance(parse_model_name(model), HubModel) and not is_ready(model, folder)
            await fetch_model(model, folder, self._on_progress)
            if is_download:
                await self._add_embeddings()
            self._report(stage=InstallStage.TESTING, done_bytes=0, total_bytes=0)
            trial = await self._router.test(draft)
            if trial.ok:
                self._config.update(config_edits(self._config, tier, change))
            self._report(
                stage=InstallStage.DONE if trial.ok else InstallStage.FAILED, trial=trial, error=trial.cause
            )
        except Exception as error:
            self._report(stage=InstallStage.FAILED, error=explain(error))

    async def _add_embeddings(self) -> None:
        """A local model's window holds few tools, so it gains most from search by meaning."""
        try:
            await self._fetch_embeddings(self._on_progress)
        except WilldoError as error:
            log.warning("Tools are found by words alone. `willdo embeddings` tries again. %s", error)

    def _on_progress(self, progress: Progress) -> None:
        self._report(**vars(progress) | {"stage": InstallStage(progress.stage)})

    def _report(self, **changes: object) -> None:
        self.latest = self.latest and self.latest.model_copy(update=changes)
