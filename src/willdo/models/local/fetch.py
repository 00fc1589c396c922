"""Makes a local model ready: downloads the files that are missing, and converts safetensors to a GGUF."""

from __future__ import annotations

import asyncio
import errno
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from filelock import FileLock, Timeout

from willdo.core.errors import Conflict, InvalidInput, NotFound, Unavailable
from willdo.models.local.names import HubModel, is_ready, model_path, parse_model_name, require_local_extra

if TYPE_CHECKING:
    from willdo.models.local.hub import HubFile, Repository
DEFAULT_BITS = 8
# A converted model's size, as a share of its 16-bit weights. At 4 bits this is an estimate, because the
# embeddings stay at 8 bits.
CONVERTED_SHARE = {8: 34 / 64, 4: 22 / 64}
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


class Stage(StrEnum):
    DOWNLOADING = "downloading"
    CONVERTING = "converting"


@dataclass(frozen=True)
class Progress:
    stage: Stage
    done_bytes: int
    total_bytes: int


OnProgress: TypeAlias = Callable[[Progress], None]


async def fetch_model(
    model: str, folder: Path, on_progress: OnProgress = lambda _: None, *, hub_url: str | None = None
) -> Path:
    """Returns the GGUF file. After a cancel or a failure, the next call goes on from what has arrived."""
    source, target = parse_model_name(model), model_path(model, folder)
    if is_ready(model, folder):
        return target
    _require_source(source)
    with _write_lock(target):
        if isinstance(source, HubModel):
            await _fetch_from_hub(source, target, on_progress, hub_url)
        else:
            await _convert(source, target, DEFAULT_BITS, on_progress)
    return target


async def download_size(model: str, folder: Path, *, hub_url: str | None = None) -> int:
    """The bytes that `fetch_model` would still download."""
    source = parse_model_name(model)
    if is_ready(model, folder):
        return 0
    _require_source(source)
    if not isinstance(source, HubModel):
        return 0
    _, paths = await _locate(source, model_path(model, folder), hub_url)
    return _missing_bytes(paths)


async def fetch_files(
    name: str, wanted: Collection[str], folder: Path, on_progress: OnProgress = lambda _: None
) -> None:
    """Downloads some files of a repository. Those that are in the folder already are left alone."""
    if all((folder / one).is_file() for one in wanted):
        return
    require_local_extra("huggingface_hub")
    from willdo.models.local.hub import Repository

    repository = Repository(name, None)
    paths = {file: folder / file.name for file in await repository.files() if file.name in wanted}
    if missing := set(wanted) - {file.name for file in paths}:
        raise NotFound(f"{name} has no {', '.join(sorted(missing))}. If HF_ENDPOINT is set, check it.")
    with _write_lock(folder / "files"):
        _require_space(folder / "files", _missing_bytes(paths))
        await _download(repository, paths, on_progress, converts=False)


async def _fetch_from_hub(
    model: HubModel, target: Path, on_progress: OnProgress, hub_url: str | None
) -> None:
    repository, paths = await _locate(model, target, hub_url)
    total = sum(file.size for file in paths)
    if target in paths.values():
        _require_space(target, _missing_bytes(paths))
        await _download(repository, paths, on_progress)
        return
    bits = model.bits or DEFAULT_BITS
    _require_space(target, _missing_bytes(paths) + int(total * CONVERTED_SHARE[bits]))
    _originals(target).mkdir(exist_ok=True)
    await _download(repository, paths, on_progress)
    await _convert(_originals(target), target, bits, on_progress)
    await asyncio.to_thread(shutil.rmtree, _originals(target))


async def _locate(
    model: HubModel, target: Path, hub_url: str | None
) -> tuple[Repository, dict[HubFile, Path]]:
    """The files to download, and where each goes."""
    require_local_extra("huggingface_hub", "gguf")
    from willdo.models.local.hub import Repository

    repository = Repository(model.repository, hub_url)
    files = {file.name: file for file in await repository.files()}
    return repository, {
        files[name]: target if name.endswith(".gguf") else _originals(target) / name
        for name in _select_files(model, files)
    }


async def _download(
    repository: Repository, paths: dict[HubFile, Path], on_progress: OnProgress, converts: bool = True
) -> None:
    total = sum(file.size for file in paths)
    finished = 0

    def report(arrived: int) -> None:
        on_progress(Progress(Stage.DOWNLOADING, finished + arrived, total))

    for file, place in paths.items():
        if converts and WEIGHTS_FILE.fullmatch(file.name):
            await asyncio.to_thread(_require_convertible, place.parent)
        report(file.bytes_at(place))
        await repository.download(file, place, report)
        finished += file.size
    report(0)


def _require_convertible(originals: Path) -> None:
    from willdo.models.local.convert import require_convertible

    require_convertible(originals)


async def _convert(source: Path, target: Path, bits: int, on_progress: OnProgress) -> None:
    require_local_extra("gguf")
    loop, cancelled = asyncio.get_running_loop(), threading.Event()

    def work() -> None:
        from willdo.models.local.convert import convert

        with closing(convert(source, target, bits)) as steps:
            for done, total in steps:
                if cancelled.is_set():
                    return
                loop.call_soon_threadsafe(on_progress, Progress(Stage.CONVERTING, done, total))

    conversion = loop.run_in_executor(None, work)
    try:
        await asyncio.shield(conversion)
    finally:
        cancelled.set()
        await asyncio.wait([conversion])


@contextmanager
def _write_lock(target: Path) -> Iterator[None]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(target.name + ".lock"), blocking=False):
            yield
    except Timeout as error:
        raise Conflict("This model is already being downloaded. Wait for that to finish.") from error
    except OSError as error:
        # numpy reports a short write with no error number.
        full = error.errno in (errno.ENOSPC, errno.EDQUOT) or "requested and" in str(error)
        advice = "The disk is full: free some space" if full else "Fix that"
        raise Unavailable(
            f"Could not save the model in {target.parent} ({error}). {advice}, and try again."
        ) from error


def _require_source(source: HubModel | Path) -> None:
    if isinstance(source, Path) and not source.is_dir():
        raise NotFound(f"There is no model at {source}. Give a GGUF file, or a folder of safetensors.")


def _require_space(target: Path, needed: int) -> None:
    free = shutil.disk_usage(target.parent).free
    if free < needed:
        raise Unavailable(
            f"The disk is too full: the model needs {needed / 1e9:,.1f} GB more in {target.parent}, "
            f"and {free / 1e9:,.1f} GB is free. Free some space, and try again."
        )


def _missing_bytes(paths: dict[HubFile, Path]) -> int:
    return sum(max(0, file.size - file.bytes_at(place)) for file, place in paths.items())


def _originals(target: Path) -> Path:
    """Each conversion has its own folder, since it deletes the folder when it is done."""
    return target.with_name("originals" if target.stem == "default" else f"originals-{target.stem}")


def _select_files(model: HubModel, names: Collection[str]) -> list[str]:
    """Selects one GGUF, or else the files that a conversion needs, with the small files first."""
    ggufs = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    if model.file:
        return [_require_single_part(_named_gguf(model.repository, model.file, ggufs))]
    if ggufs:
        return [_require_single_part(_preferred_gguf(model.repository, model.bits, ggufs))]
    weights = sorted(filter(WEIGHTS_FILE.fullmatch, names))
    if not weights or "config.json" not in names or "tokenizer.json" not in names:
        raise InvalidInput(
            f"{model.repository} has no GGUF file, and no safetensors model with a tokenizer.json. "
            "Use a repository with a GGUF of the model."
        )
    return [name for name in SETTINGS_FILES if name in names] + weights


def _named_gguf(repository: str, file: str, ggufs: list[str]) -> str:
    for name in ggufs:
        if name.lower() == file.lower():
            return name
    raise NotFound(f"{repository} has no {file}. Its GGUF files: {_listed(ggufs)}.")


def _preferred_gguf(repository: str, bits: int | None, ggufs: list[str]) -> str:
    for ending in PREFERRED_ENDINGS[bits]:
        matching = [name for name in ggufs if name.lower().endswith(f"{ending}.gguf")]
        if len(matching) == 1:
            return matching[0]
    raise InvalidInput(f"Name one file, as in `{repository}/{ggufs[0]}`. Its GGUF files: {_listed(ggufs)}.")


def _require_single_part(name: str) -> str:
    if SPLIT_GGUF.search(name):
        raise InvalidInput(
            f"{name} is one part of a model. Download all the parts, and give the first's path."
        )
    return name


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED]) or "none"
