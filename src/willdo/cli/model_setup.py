"""The steps of `willdo setup`. Each way ends with a test call, and is saved only if that passes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from willdo.cli.api import Api
from willdo.cli.downloading import follow_install, gigabytes
from willdo.cli.exits import Exit
from willdo.cli.output import Json, has_terminal, note, plain
from willdo.core.errors import InvalidInput, ModelError, WilldoError

_LOCAL = "/api/settings/local-model"
_MODELS = "/api/settings/models"
_NAMES_IN_A_MENU = 20


class Declined(WilldoError):
    def __init__(self) -> None:
        super().__init__("Nothing was changed. Run `willdo setup` when you are ready.")


def in_words(trial: Json) -> str:
    window = f" Its window is {trial['window']:,} tokens." if trial["window"] else ""
    return f'{trial["model"]} answered in {trial["seconds"]:.1f} s.{window} Try: willdo "hello"'


@dataclass(frozen=True)
class ModelSetup:
    api: Api
    tier: str
    agreed: bool
    """The person has said yes to a download beforehand."""

    def guided(self) -> Json:
        models = self.api.get(_MODELS)
        own = models[self.tier]
        if own["status"] and (own["base_url"] or own["local"] or own["has_key"]):
            current = own["status"]["base_url"] or own["local"]
            if self.agreed or _confirm(f"The model is {current}. Keep it, and make sure that it works?"):
                return self._test(None) if own["status"]["base_url"] else self.local("")
        if self.agreed:
            return self.local("")
        ways = [
            "A local model that willdo downloads and runs (no key, no other program)",
            "My own server: Ollama, LM Studio, llama.cpp or vLLM",
            "A hosted provider, with my key",
            "Not now",
        ]
        match _choose("Which model should willdo use?", ways):
            case 0:
                return self._local_from_menu()
            case 3:
                raise Declined
            case way:
                return self._endpoint_from_menu(
                    [one for one in models["presets"] if one["hosted"] == (way == 2)]
                )

    def local(self, wanted: str) -> Json:
        """With no model named: the one in the settings, or else the first choice."""
        choices = self.api.get(_LOCAL)["choices"]
        named = {one["key"]: one["model"] for one in choices} | {"default": choices[0]["model"]}
        typed = wanted.strip() or self.api.get(_MODELS)[self.tier]["local"] or "default"
        return self._install(named.get(typed.lower()) or _from_here(typed))

    def endpoint(self, provider: str | None, base_url: str | None, name: str | None, key: str | None) -> Json:
        preset = self._preset(provider) if provider else {}
        if preset.get("hosted") and not key and has_terminal():
            key = _ask_key()
        given = {"base_url": base_url or preset.get("base_url"), "name": name, "api_key": key and key.strip()}
        change = {setting: value for setting, value in given.items() if value}
        if not name and "base_url" in change:
            change["name"] = self._model_name(change)
        trial = self._test(change)
        self.api.request("PATCH", f"{_MODELS}/{self.tier}", change)
        return trial

    def _local_from_menu(self) -> Json:
        choices = self.api.get(_LOCAL)["choices"]
        sizes = ["already here" if one["ready"] else gigabytes(one["download_bytes"]) for one in choices]
        lines = [
            f"{one['title']} ({size}). {one['summary']}" for one, size in zip(choices, sizes, strict=True)
        ]
        place = _choose("Which one?", [*lines, "Another, from Hugging Face or a file"])
        return self.local(choices[place]["key"] if place < len(choices) else _ask("Repository or path"))

    def _endpoint_from_menu(self, presets: list[Json]) -> Json:
        place = _choose("Which one?", [*(one["title"] for one in presets), "Another address"])
        preset = presets[place] if place < len(presets) else {}
        address = preset["base_url"] if preset.get("hosted") else _ask("Address", preset.get("base_url"))
        return self.endpoint(None, address, None, _ask_key())

    def _install(self, model: str) -> Json:
        if size := self.api.get(f"{_LOCAL}/size", model=model)["download_bytes"]:
            both = f"{model} from Hugging Face ({gigabytes(size)}), with the model that finds tools (0.2 GB)"
            question = f"Download {both}?"
            if self.agreed:
                note(f"Fetching {both}.")
            elif not has_terminal():
                note(f"{question} Add --yes to agree.")
                sys.exit(Exit.WAITING)
            elif not _confirm(question):
                raise Declined
        self.api.post(f"{_LOCAL}/install", {"model": model, "tier": self.tier})
        return follow_install(self.api, _LOCAL)

    def _preset(self, provider: str) -> Json:
        presets = {one["key"]: one for one in self.api.get(_MODELS)["presets"]}
        if preset := presets.get("".join(filter(str.isalnum, provider.lower()))):
            return preset
        raise InvalidInput(
            f"There is no provider {provider}. Choose {', '.join(presets)}, or use --base-url."
        )

    def _model_name(self, change: Json) -> str:
        names: list[str] = self.api.post(f"{_MODELS}/{self.tier}/names", change)["names"]
        shown = names[:_NAMES_IN_A_MENU]
        if len(names) == 1:
            return names[0]
        if has_terminal() and names and names == shown:
            return names[_choose("Which model?", names)]
        listed = f"It lists {len(names)}, such as {', '.join(shown)}." if names else "It lists no models."
        if not has_terminal():
            raise InvalidInput(f"Name the endpoint's model with --model. {listed}")
        note(listed)
        return _ask("The model's name")

    def _test(self, change: Json) -> Json:
        note("Making a test call...")
        trial = self.api.post(f"{_MODELS}/{self.tier}/test", change)
        if not trial["ok"]:
            raise ModelError(f"{trial['cause']} Nothing was changed.")
        return trial


def _from_here(model: str) -> str:
    """The server has another working folder."""
    is_path = model.startswith(".") or (model.lower().endswith(".gguf") and Path(model).is_file())
    return str(Path(model).resolve()) if is_path else model


def _choose(question: str, options: Sequence[str]) -> int:
    note(f"\n{question}", bold=True)
    for number, option in enumerate(options, 1):
        note(f"  {number}. {option}")
    return int(click.prompt("Choose", default=1, type=click.IntRange(1, len(options)), err=True)) - 1


def _confirm(question: str) -> bool:
    return click.confirm(plain(question), default=True, err=True)


def _ask(question: str, default: str | None = None) -> str:
    return str(click.prompt(question, default=default, err=True))


def _ask_key() -> str:
    return str(click.prompt("Its key, if it needs one", "", hide_input=True, show_default=False, err=True))
