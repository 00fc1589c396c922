"""From settings to the model that each tier means."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from willdo.core.model import Tier
from willdo.core.settings import Settings
from willdo.core.settings.models import ModelSettings

OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Target:
    """A model, with the names of the settings that an error should point to."""

    settings: ModelSettings
    url_setting: str = "model.base_url"
    key_setting: str = "model.api_key"
    name_setting: str = "model.name"

    @property
    def endpoint(self) -> str:
        """Where the model is served. Safe to show: a password or a query in the address is left out."""
        if not self.settings.base_url:
            return f"local:{self.settings.local}"
        url = urlsplit(self.settings.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{url.path}"

    def may_stand_in_for(self, other: "Target") -> bool:
        """A port of this machine counts as a new place, since it may be a tunnel or a proxy to any other."""
        if self.settings.stands_in is not None:
            return self.settings.stands_in
        return not self.settings.base_url or self.endpoint == other.endpoint


def targets(settings: Settings, from_environment: Mapping[str, str]) -> dict[Tier, Target]:
    """Both tiers or neither: one that is not set uses the other's model."""
    fast = target(settings.model)
    inherited = _inherited(settings.deep_model, fast.settings if fast else settings.model)
    deep = target(settings.deep_model.model_copy(update=inherited))

    def named(found: Target, table: str, from_fast: set[str]) -> Target:
        places = [
            f"{'model' if key in from_fast else table}.{key}" for key in ("base_url", "api_key", "name")
        ]
        return Target(found.settings, *(from_environment.get(place, place) for place in places))

    fast = fast and named(fast, "model", set())
    deep = deep and named(deep, "deep_model", set(inherited))
    either = fast or deep
    return {Tier.FAST: fast or either, Tier.DEEP: deep or either} if either else {}


def target(settings: ModelSettings) -> Target | None:
    if settings.base_url or settings.local:
        return Target(settings)
    if settings.api_key and settings.name:
        return Target(settings.model_copy(update={"base_url": OPENAI_URL}))
    return None


def _inherited(deep: ModelSettings, fast: ModelSettings) -> dict[str, object]:
    """Another endpoint gets only the name: a key must never reach it, and sizes and prices are its own."""
    if deep.base_url or deep.local:
        elsewhere = Target(deep).endpoint != Target(fast).endpoint
    else:
        elsewhere = bool(deep.api_key and not fast.base_url)
    given = deep.model_dump(exclude_unset=True, exclude_none=True)
    keys = ["name"] if elsewhere else ModelSettings.model_fields
    return {key: getattr(fast, key) for key in keys if key not in given}
