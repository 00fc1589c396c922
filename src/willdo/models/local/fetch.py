"""Make a model ready: download what is missing, and convert it if it is not a GGUF."""

from __future__ import annotations

import asyncio
import errno
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from willdo.core.errors import Conflict, NotFound, Unavailable
from willdo.models.local.extra import require
from willdo.models.local.names import HubModel, is_ready, model_path, read_name
from willdo.models.local.progress import OnProgress, Progress, Stage
from willdo.models.local.selection import WEIGHTS_FILE, needed_files

if TYPE_CHECKING:
    from willdo.models.local.hub import HubFile, Repository

DEFAULT_BITS = 8
# Of the size of 16-bit weights. A 4-bit model keeps its embeddings at 8 bits, so its share is an estimate.
CONVERTED_SHARE = {8: 34 / 64, 4: 22 / 64}


async def fetch_model(
    model: str, folder: Path, on_progress: OnProgress = lambda _: None, *, hub_url: str | None = None
) -> Path:
    """The model's GGUF file. After a cancel or a failure, the next call goes on from what has arrived."""
    source, target = read_name(model), model_path(model, folder)
    if is_ready(model, folder):
        return target
    _require_source(source)
    with _writing(target):
        if isinstance(source, HubModel):
            await _fetch_from_hub(source, target, on_progress, hub_url)
        else:
            await _convert(source, target, DEFAULT_BITS, on_progress)
    return target


async def download_size(model: str, folder: Path, *, hub_url: str | None = None) -> int:
    """The bytes that `fetch_model` would still download."""
    source = read_name(model)
    if is_ready(model, folder):
        return 0
    _require_source(source)
    if not isinstance(source, HubModel):
        return 0
    _, places = await _locate(source, model_path(model, folder), hub_url)
    return _missing_bytes(places)


async def fetch_files(
    name: str, wanted: Collection[str], folder: Path, on_progress: OnProgress = lambda _: None
) -> None:
    """Some files of a repository, as they are. Those that are in the folder already are left alone."""
    if all((folder / one).is_file() for one in wanted):
        return
    require("huggingface_hub")
    from willdo.models.local.hub import Repository

    repository = Repository(name, None)
    places = {file: folder / file.name for file in await repository.files() if file.name in wanted}
    if lacking := set(wanted) - {file.name for file in places}:
        raise NotFound(f"{name} has no {', '.join(sorted(lacking))}. If HF_ENDPOINT is set, check it.")
    with _writing(folder / "files"):
        _require_space(folder / "files", _missing_bytes(places))
        await _download(repository, places, on_progress, converts=False)


async def _fetch_from_hub(
    model: HubModel, target: Path, on_progress: OnProgress, hub_url: str | None
) -> None:
    repository, places = await _locate(model, target, hub_url)
    total = sum(file.size for file in places)
    if target in places.values():
        _require_space(target, _missing_bytes(places))
        await _download(repository, places, on_progress)
        return
    bits = model.bits or DEFAULT_BITS
    _require_space(target, _missing_bytes(places) + int(total * CONVERTED_SHARE[bits]))
    _originals(target).mkdir(exist_ok=True)
    await _download(repository, places, on_progress)
    await _convert(_originals(target), target, bits, on_progress)
    await asyncio.to_thread(shutil.rmtree, _originals(target))


async def _locate(
    model: HubModel, target: Path, hub_url: str | None
) -> tuple[Repository, dict[HubFile, Path]]:
    """The files to download, and where each goes."""
    require("huggingface_hub", "gguf")
    from willdo.models.local.hub import Repository

    repository = Repository(model.repository, hub_url)
    files = {file.name: file for file in await repository.files()}
    return repository, {
        files[name]: target if name.endswith(".gguf") else _originals(target) / name
        for name in needed_files(model, files)
    }


async def _download(
    repository: Repository, places: dict[HubFile, Path], on_progress: OnProgress, converts: bool = True
) -> None:
    total = sum(file.size for file in places)
    finished = 0

    def report(arrived: int) -> None:
        on_progress(Progress(Stage.DOWNLOADING, finished + arrived, total))

    for file, place in places.items():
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
    require("gguf")
    loop, cancelled = asyncio.get_running_loop(), threading.Event()

    def work() -> None:
        from willdo.models.local.convert import convert

        with closing(convert(source, target, bits)) as steps:
            for done, total in steps:
                if cancelled.is_set():
                    return
                loop.call_soon_threadsafe(on_progress, Progress(Stage.CONVERTING, done, total))

    working = loop.run_in_executor(None, work)
    try:
        await asyncio.shield(working)
    finally:
        cancelled.set()
        await asyncio.wait([working])


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(target.name + ".lock"), blocking=False):
            yield
    except Timeout as error:
        raise Conflict("This model is already being downloaded. Wait for that to finish.") from error
    except OSError as error:
        # numpy reports a short write with no error number.
        full = error.errno in (errno.ENOSPC, errno.EDQUOT) or "requested and" in str(error)
        mend = "The disk is full: free some space" if full else "Mend that"
        raise Unavailable(
            f"Could not save the model in {target.parent} ({error}). {mend}, and try again."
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


def _missing_bytes(places: dict[HubFile, Path]) -> int:
    return sum(max(0, file.size - file.bytes_at(place)) for file, place in places.items())


def _originals(target: Path) -> Path:
    """Each conversion has its own folder, since it deletes the folder when it is done."""
    return target.with_name("originals" if target.stem == "default" else f"originals-{target.stem}")
