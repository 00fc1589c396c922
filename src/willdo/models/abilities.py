"""Learns what an endpoint can do from the pages that servers publish, with no completion."""

import asyncio
import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlencode

from willdo.core.values import Json, JsonObject
from willdo.models.transport import Address, Transport

# What Ollama and LM Studio give a model unless told otherwise. Ollama cuts a longer prompt in silence.
_WINDOW_BEFORE_LOADING = 4096
# One of willdo's own templates says this, for a model that calls tools too readily in its own format.
_PREFERS_TEXT = "willdo prefers calls as text"
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


class Server(StrEnum):
    LLAMA_CPP = "llama.cpp"
    OLLAMA = "ollama"
    OTHER = "other"


@dataclass(frozen=True)
class Abilities:
    server: Server = Server.OTHER
    model: str | None = None
    window: int | None = None
    slots: int | None = None
    native_tools: bool | None = None
    is_plain: bool = False
    """Its template has no tools and no reasoning. Such a model needs a low temperature to keep to a form."""
    loaded: bool = True
    """If not, the window is a guess until the first reply has loaded the model."""


async def find_abilities(transport: Transport, address: Address, model: str | None) -> Abilities:
    """Raises only if the list of models meets an endpoint that is down, starting or locked."""
    paths = "models", "/props", "/api/ps", "/api/v0/models"
    pages = await asyncio.gather(*(transport.page(address, path) for path in paths), return_exceptions=True)
    listing, props, running, studio = pages
    if isinstance(listing, BaseException):
        raise listing
    listed = _entries(listing, "data")
    model = model or next(iter(chat_models(listing)), None)
    if isinstance(props, dict) and props.get("role") == "router":
        # A llama.cpp that serves several models has a page for each.
        props = await transport.page(address, f"/props?{urlencode({'model': model})}") or props
    if isinstance(props, dict) and "default_generation_settings" in props:
        return _llama_cpp(model, props)
    if isinstance(running, dict) and isinstance(running.get("models"), list):
        shown = await transport.page(address, "/api/show", {"model": model})
        return _ollama(model, _entry(_entries(running, "models"), "name", model), shown)
    if "state" in (entry := _entry(_entries(studio, "data"), "id", model)):
        window = _count(entry, "loaded_context_length")
        return Abilities(model=model, window=window or _WINDOW_BEFORE_LOADING, loaded=bool(window))
    entry = _entry(listed, "id", model)
    return Abilities(
        model=model, window=next(filter(None, (_count(entry, key) for key in _WINDOW_FIELDS)), None)
    )


def chat_models(listing: Json) -> list[str]:
    names = (str(one["id"]) for one in _entries(listing, "data") if "id" in one)
    return [name for name in names if "embed" not in name]


def _llama_cpp(model: str | None, props: JsonObject) -> Abilities:
    template = str(props.get("chat_template"))
    match props:
        # Such a template lists the tools but drops the calls, so the model would not see what it had done.
        case {"chat_template_caps": {"supports_tool_calls": False}}:
            native_tools: bool | None = False
        case {"chat_template_caps": {"supports_tools": bool(supported)}}:
            native_tools = supported
        case _:
            native_tools = None
    if _PREFERS_TEXT in template:
        native_tools = False
    window = _count(props["default_generation_settings"], "n_ctx")
    return Abilities(
        Server.LLAMA_CPP,
        model or "default",
        window,
        _count(props, "total_slots"),
        native_tools,
        is_plain=native_tools is False and "think" not in template.lower(),
        loaded=bool(window),
    )


def _ollama(model: str | None, running: JsonObject, shown: Json) -> Abilities:
    shown = shown if isinstance(shown, dict) else {}
    capabilities = shown.get("capabilities")
    native_tools = "tools" in capabilities if isinstance(capabilities, list) else None
    if shown.get("remote_host") or str(model).endswith("cloud"):
        return Abilities(Server.OLLAMA, model, native_tools=native_tools)
    stated = re.search(r"num_ctx\s+(\d+)", str(shown.get("parameters")))
    window = _count(running, "context_length") or (int(stated[1]) if stated else None)
    return Abilities(
        Server.OLLAMA, model, window or _WINDOW_BEFORE_LOADING, native_tools=native_tools, loaded=bool(window)
    )


def _entries(page: Json, key: str) -> list[JsonObject]:
    entries = page.get(key) if isinstance(page, dict) else page
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _entry(entries: list[JsonObject], key: str, model: str | None) -> JsonObject:
    return next((entry for entry in entries if entry.get(key) in (model, f"{model}:latest")), {})


def _count(table: Json, key: str) -> int | None:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, int) and value > 0 else None
