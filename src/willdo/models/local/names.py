"""What a model's name means, and where its GGUF file is kept."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from willdo.core.errors import InvalidInput

PART = r"\w(?:[\w.+-]*\w)?"
HUB_NAME = re.compile(
    r"(?:(?:https?://)?(?:huggingface\.co|hf\.co)/)?"
    r"(?!huggingface\.co/|hf\.co/)"
    rf"(?P<repository>{PART}/{PART})"
    r"(?:/(?:blob|resolve|tree)/main)?"
    rf"(?:[/:](?P<file>(?:{PART}/)*{PART}\.gguf)|:(?P<bits>[48])-?bits?)?"
    r"/?(?:\?.*)?",
    re.ASCII | re.IGNORECASE,
)
MAX_NAME_LENGTH = 1_000


@dataclass(frozen=True)
class HubModel:
    repository: str
    file: str | None = None
    bits: int | None = None
    """What each weight is rounded to, where the name ends in `:4bit` or `:8bit`."""


def model_path(model: str, folder: Path) -> Path:
    """The GGUF file to give the engine, whether or not it has been fetched into `folder` yet."""
    source = read_name(model)
    if isinstance(source, HubModel):
        file = source.file or (f"{source.bits}bit.gguf" if source.bits else "default.gguf")
        return folder / source.repository.lower() / file.lower()
    if not source.is_dir():
        return source
    place = hashlib.sha256(bytes(source.resolve())).hexdigest()[:8]
    return folder / f"{source.name}-{place}.gguf"


def is_ready(model: str, folder: Path) -> bool:
    """A file takes its final name only when it is whole, so this needs no network."""
    return model_path(model, folder).is_file()


def read_name(model: str) -> HubModel | Path:
    name = model.strip()
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidInput(f"A model's name is one line of at most {MAX_NAME_LENGTH:,} characters.")
    if name.startswith((".", "~")) or Path(name).is_absolute():
        return _absolute(name)
    found = HUB_NAME.fullmatch(name)
    if found and not found["repository"].endswith(".gguf"):
        return HubModel(found["repository"], found["file"], int(found["bits"]) if found["bits"] else None)
    raise InvalidInput(
        f"{name!r} is not a model. Give a Hugging Face repository (`owner/name`, or with `:4bit` or "
        "`:8bit` after it), a file in one (`owner/name/file.gguf`), "
        "or a path that starts with `/`, `~` or `./`."
    )


def _absolute(path: str) -> Path:
    try:
        return Path(path).expanduser().absolute()
    except RuntimeError as error:
        raise InvalidInput(f"{path} starts with an unknown home folder. Give the whole path.") from error
