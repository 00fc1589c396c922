"""What a local model's name means, where its GGUF file is kept, and which models setup offers."""

import hashlib
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from willdo.core.errors import InvalidInput, Unavailable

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
    source = parse_model_name(model)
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


def parse_model_name(model: str) -> HubModel | Path:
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


@dataclass(frozen=True)
class LocalModelChoice:
    key: str
    title: str
    summary: str
    model: str
    """The value for `[model] local`."""
    download_bytes: int
    """The approximate size, to show in a menu. `download_size` asks the hub for the exact one."""


SMALL = LocalModelChoice(
    key="small",
    title="SmolLM3 3B",
    summary="Trained to call tools, and the best of those tried with willdo. Needs about 5 GB of memory.",
    model="HuggingFaceTB/SmolLM3-3B:4bit",
    download_bytes=6_170_000_000,
)
QWEN = LocalModelChoice(
    key="qwen",
    title="Qwen3 4B Instruct",
    summary="A larger model in a smaller download, not yet tried with willdo. Needs about 5 GB of memory.",
    model="unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    download_bytes=2_500_000_000,
)
# The first choice is the default.
CHOICES = (SMALL, QWEN)


def require_local_extra(*modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise Unavailable(
            f"A local model needs {' and '.join(missing)}. Install willdo with its `local` extra: "
            "run `make run`, or `pip install '.[local]'`, in willdo's folder."
        )
