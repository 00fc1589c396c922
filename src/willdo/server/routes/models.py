"""Which models willdo thinks with. For admins. A key goes in, and never comes out."""

from typing import Literal

from fastapi import APIRouter

from willdo.core.config import Config
from willdo.core.model import Tier
from willdo.core.settings import ModelSettings
from willdo.core.values import Record
from willdo.models.router import Router, TierStatus, Trial
from willdo.models.tiers import PRESETS, TABLES, ModelTarget, Preset, config_edits, preview_change
from willdo.server.identity import Admin


class TierView(Record):
    """A tier's own settings. What the deep tier leaves out, it takes from the fast."""

    base_url: str | None
    name: str | None
    has_key: bool
    local: str | None
    window: int | None
    slots: int | None
    tool_calls: Literal["auto", "native", "text"]
    timeout: float | None
    input_price: float
    output_price: float
    from_environment: dict[str, str]
    """Settings that cannot be changed here, each with the variable that holds it."""
    status: TierStatus | None
    """The model in force, if there is one."""


class ModelsView(Record):
    fast: TierView
    deep: TierView
    presets: tuple[Preset, ...] = PRESETS


class ModelNames(Record):
    names: list[str]


def routes(config: Config, models: Router) -> APIRouter:
    router = APIRouter(prefix="/api/settings/models", tags=["settings"])

    def view() -> ModelsView:
        fast, deep = (_view(config, tier, models.status().get(tier)) for tier in (Tier.FAST, Tier.DEEP))
        return ModelsView(fast=fast, deep=deep)

    @router.get("")
    async def show_models(me: Admin) -> ModelsView:
        return view()

    @router.patch("/{tier}")
    async def change_model(me: Admin, tier: Tier, change: ModelSettings) -> ModelsView:
        """What is left out stays and null unsets. A new `base_url` or `local` drops all that is not given."""
        config.update(config_edits(config, tier, change))
        return view()

    @router.delete("/{tier}")
    async def clear_model(me: Admin, tier: Tier) -> ModelsView:
        """The tier then uses the other's model."""
        config.update({TABLES[tier]: None})
        return view()

    @router.post("/{tier}/test")
    async def test_model(me: Admin, tier: Tier, change: ModelSettings | None = None) -> Trial:
        """One completion, from the model in force or the one that a change would give. Saves nothing."""
        return await models.test(preview_change(config, tier, change) if change else tier)

    @router.post("/{tier}/names")
    async def list_model_names(me: Admin, tier: Tier, change: ModelSettings | None = None) -> ModelNames:
        """What that endpoint serves."""
        return ModelNames(names=await models.names(preview_change(config, tier, change or ModelSettings())))

    return router


def _view(config: Config, tier: Tier, status: TierStatus | None) -> TierView:
    own: ModelSettings = getattr(config.settings, TABLES[tier])
    places = {key: f"{TABLES[tier]}.{key}" for key in ModelSettings.model_fields}
    variables = config.from_environment
    return TierView(
        **own.model_dump(exclude={"api_key", "base_url"}),
        base_url=own.base_url and ModelTarget(own).endpoint,
        has_key=bool(own.api_key),
        from_environment={key: variables[place] for key, place in places.items() if place in variables},
        status=status,
    )
