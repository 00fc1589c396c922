"""Which of a repository's files make the model."""

import re
from collections.abc import Collection

from willdo.core.errors import InvalidInput, NotFound
from willdo.models.local.names import HubModel

# How the name of the GGUF to take ends, best first, by the bits that were asked for.
PREFERRED_ENDINGS = {None: ("q4_k_m", "q8_0", ""), 4: ("q4_k_m", "q4_0"), 8: ("q8_0",)}
SETTINGS_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "generation_config.json",
    "chat_template.jinja",
)
WEIGHTS_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
SPLIT_GGUF = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
MAX_LISTED = 30


def needed_files(model: HubModel, names: Collection[str]) -> list[str]:
    """One GGUF, or else what a conversion needs, with the small files first."""
    ggufs = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    if model.file:
        return [_whole(_named(model.repository, model.file, ggufs))]
    if ggufs:
        return [_whole(_preferred(model.repository, model.bits, ggufs))]
    weights = sorted(filter(WEIGHTS_FILE.fullmatch, names))
    if not weights or "config.json" not in names or "tokenizer.json" not in names:
        raise InvalidInput(
            f"{model.repository} has no GGUF file, and no safetensors model with a tokenizer.json. "
            "Use a repository with a GGUF of the model."
        )
    return [name for name in SETTINGS_FILES if name in names] + weights


def _named(repository: str, file: str, ggufs: list[str]) -> str:
    for name in ggufs:
        if name.lower() == file.lower():
            return name
    raise NotFound(f"{repository} has no {file}. Its GGUF files: {_listed(ggufs)}.")


def _preferred(repository: str, bits: int | None, ggufs: list[str]) -> str:
    for ending in PREFERRED_ENDINGS[bits]:
        matching = [name for name in ggufs if name.lower().endswith(f"{ending}.gguf")]
        if len(matching) == 1:
            return matching[0]
    raise InvalidInput(f"Name one file, as in `{repository}/{ggufs[0]}`. Its GGUF files: {_listed(ggufs)}.")


def _whole(name: str) -> str:
    if SPLIT_GGUF.search(name):
        raise InvalidInput(
            f"{name} is one part of a model. Download all the parts, and give the first's path."
        )
    return name


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED]) or "none"
