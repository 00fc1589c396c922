"""A change of a tier's model, as edits of `config.toml`. A key never follows a tier to another address."""

from urllib.parse import urlsplit

from pydantic import SecretStr

from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput
from willdo.core.model import Tier
from willdo.core.settings import Settings
from willdo.core.settings.models import ModelSettings
from willdo.core.values import JsonObject
from willdo.models.presets import OLLAMA_PORT
from willdo.models.tiers import OPENAI_URL, Target, target, targets

TABLES = {Tier.FAST: "model", Tier.DEEP: "deep_model"}


def edits_for(config: Config, tier: Tier, change: ModelSettings) -> JsonObject:
    """What `change` leaves out stays, unless the tier moves: the rest described the earlier model."""
    if change.base_url and change.local:
        raise InvalidInput("Give either base_url or local, not both.")
    table, given = TABLES[tier], change.model_dump(exclude_unset=True)
    moves = _moves(getattr(config.settings, table), change)
    if moves:
        given = dict.fromkeys(ModelSettings.model_fields) | _suited_to(change.base_url) | given
    elif change.base_url == Target(getattr(config.settings, table)).endpoint:
        # This is the address as it is shown, which lacks any password or query.
        del given["base_url"]
    edits = {f"{table}.{key}": _as_written(value) for key, value in given.items()}
    if moves and tier is Tier.FAST:
        edits |= _deep_stays(config.settings)
    _refuse_what_the_environment_undoes(config, table, change, moves)
    return {place: value for place, value in edits.items() if place not in config.from_environment}


def drafted(config: Config, tier: Tier, change: ModelSettings) -> ModelSettings:
    """The model that the tier would have, so that it can be tried before it is saved."""
    table = TABLES[tier]
    values = getattr(config.settings, table).model_dump(exclude_unset=True)
    for place, value in edits_for(config, tier, change).items():
        if place.startswith(f"{table}."):
            values[place.partition(".")[2]] = value
    own = ModelSettings(**{key: value for key, value in values.items() if value is not None})
    settings = config.settings.model_copy(update={table: own})
    found = target(own) if tier is Tier.FAST else targets(settings, {}).get(tier)
    return found.settings if found else own


def _moves(current: ModelSettings, change: ModelSettings) -> bool:
    if change.base_url or change.local:
        return Target(change).endpoint != _place(current)
    return ("base_url" if current.base_url else "local") in change.model_fields_set and bool(
        current.base_url or current.local
    )


def _place(model: ModelSettings) -> str:
    """A key with no address is OpenAI's."""
    return Target(model).endpoint if model.base_url or model.local else OPENAI_URL


def _suited_to(base_url: str | None) -> JsonObject:
    """Ollama does not say how many requests it serves at once, and by default serves one."""
    return {"slots": 1} if base_url and urlsplit(base_url).port == OLLAMA_PORT else {}


def _deep_stays(settings: Settings) -> JsonObject:
    deep = settings.deep_model
    if deep.api_key and not (deep.base_url or deep.local):
        return {"deep_model.base_url": settings.model.base_url or OPENAI_URL}
    return {}


def _refuse_what_the_environment_undoes(
    config: Config, table: str, change: ModelSettings, moves: bool
) -> None:
    current, mend = getattr(config.settings, table), "Unset it, then run `willdo restart`."
    for key in "base_url", "name", "api_key":
        variable = config.from_environment.get(f"{table}.{key}")
        wanted = key in change.model_fields_set and getattr(change, key) != getattr(current, key)
        if variable and (moves if key == "base_url" else wanted):
            raise Conflict(f"{variable} is set in willdo's environment, and wins over this change. {mend}")
    variable = config.from_environment.get(f"{table}.api_key")
    if variable and moves and change.base_url and change.base_url != OPENAI_URL:
        raise Conflict(f"{variable} is set in willdo's environment, and would go to the new address. {mend}")


def _as_written(value: object) -> object:
    return value.get_secret_value() if isinstance(value, SecretStr) else value
