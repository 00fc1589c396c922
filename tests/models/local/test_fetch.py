import asyncio
import random
from pathlib import Path

import pytest

from tests.models.local import tiny_llama
from tests.models.local.fake_hub import REPOSITORY
from willdo.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from willdo.models.local import Progress, Stage, download_size, fetch_model, is_ready

MODEL = f"{REPOSITORY}/one.gguf"
DATA = random.Random(0).randbytes(3_000_000)


@pytest.fixture
def fetch(hub, tmp_path):
    hub.files = {"one.gguf": DATA}
    return lambda model=MODEL, on_progress=lambda _: None: fetch_model(
        model, tmp_path, on_progress, hub_url=hub.url
    )


async def interrupt(hub, fetch, after):
    hub.cuts = [after, 0]
    with pytest.raises(Unavailable, match="goes on where it stopped"):
        await fetch()


async def test_the_size_is_known_before_anything_is_downloaded(hub, tmp_path):
    hub.files = {"one.gguf": DATA, "other.gguf": b"other"}
    assert await download_size(MODEL, tmp_path, hub_url=hub.url) == len(DATA)
    assert hub.downloads == []
    assert list(tmp_path.iterdir()) == []


async def test_a_download_reports_progress_up_to_its_size(fetch):
    reports = []
    path = await fetch(on_progress=reports.append)
    done = [report.done_bytes for report in reports]
    assert path.read_bytes() == DATA
    assert done == sorted(done)
    assert len(set(done)) > 2
    assert reports[-1] == Progress(Stage.DOWNLOADING, len(DATA), len(DATA))


async def test_a_fetched_model_needs_no_network(hub, fetch, tmp_path):
    path = await fetch()
    hub.list_status = hub.download_status = 500
    assert is_ready(MODEL, tmp_path)
    assert await download_size(MODEL, tmp_path, hub_url=hub.url) == 0
    assert await fetch() == path


async def test_dropped_connections_are_picked_up_while_they_bring_something(hub, fetch):
    hub.cuts = [1000, 500]
    assert (await fetch()).read_bytes() == DATA
    assert [start for _, start in hub.downloads] == [0, 1000, 1500]


async def test_a_failed_download_goes_on_where_it_stopped(hub, fetch, tmp_path):
    await interrupt(hub, fetch, after=1000)
    assert not is_ready(MODEL, tmp_path)
    assert await download_size(MODEL, tmp_path, hub_url=hub.url) == len(DATA) - 1000
    assert (await fetch()).read_bytes() == DATA
    assert hub.downloads[-1] == ("one.gguf", 1000)


async def test_a_cancelled_download_goes_on_where_it_stopped(hub, fetch):
    fetching = asyncio.create_task(fetch(on_progress=lambda report: report.done_bytes and fetching.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await fetching
    assert (await fetch()).read_bytes() == DATA
    assert [start > 0 for _, start in hub.downloads] == [False, True]


async def test_a_server_that_cannot_resume_sends_the_whole_file_again(hub, fetch):
    await interrupt(hub, fetch, after=1000)
    hub.honours_ranges = False
    assert (await fetch()).read_bytes() == DATA


async def test_a_file_replaced_on_the_hub_is_not_joined_to_half_of_the_old_one(hub, fetch):
    await interrupt(hub, fetch, after=1000)
    hub.files = {"one.gguf": DATA[::-1]}
    path = await fetch()
    assert path.read_bytes() == DATA[::-1]
    assert list(path.parent.glob("*.part")) == []


async def test_a_damaged_download_is_thrown_away(hub, fetch, tmp_path):
    hub.corrupts = True
    with pytest.raises(Unavailable, match="damaged"):
        await fetch()
    assert not is_ready(MODEL, tmp_path)
    hub.corrupts = False
    assert (await fetch()).read_bytes() == DATA


@pytest.mark.parametrize("step", ["list_status", "download_status"])
@pytest.mark.parametrize(
    ("status", "error"), [(401, NotFound), (403, Forbidden), (404, NotFound), (503, Unavailable)]
)
async def test_a_refusal_names_its_status(hub, fetch, step, status, error):
    setattr(hub, step, status)
    with pytest.raises(error, match=f"answered {status} for {REPOSITORY}"):
        await fetch()


async def test_no_network_is_named(hub, fetch):
    hub.RequestHandlerClass = lambda *_: None
    with pytest.raises(Unavailable, match=r"Could not reach 127\.0\.0\.1"):
        await fetch()


async def test_a_model_larger_than_the_disk_is_refused_before_it_is_downloaded(hub, fetch):
    hub.entry = lambda name: {"type": "file", "path": name, "size": 10**18}
    with pytest.raises(Unavailable, match="disk is too full"):
        await fetch()
    assert hub.downloads == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
async def test_a_disk_that_fills_midway_is_named(hub, fetch, tmp_path):
    await interrupt(hub, fetch, after=1000)
    [partial] = tmp_path.rglob("*.part")
    partial.unlink()
    partial.symlink_to("/dev/full")
    with pytest.raises(Unavailable, match="disk is full"):
        await fetch()


async def test_of_two_downloads_of_one_model_the_second_is_told_to_wait(fetch):
    first, second = await asyncio.gather(fetch(), fetch(), return_exceptions=True)
    assert first.read_bytes() == DATA
    assert isinstance(second, Conflict)


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["README.md", "m-F16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf"], "m-Q4_K_M.gguf"),
        (["m-F16.gguf", "m-q8_0.gguf", "mmproj-Q8_0.gguf"], "m-q8_0.gguf"),
        (["config.json", "model.safetensors", "gguf/m.gguf"], "gguf/m.gguf"),
    ],
)
async def test_a_repository_alone_means_its_usual_gguf(hub, fetch, names, chosen):
    hub.files = {name: name.encode() for name in names}
    assert (await fetch(REPOSITORY)).read_text() == chosen


async def test_bits_choose_among_a_repositorys_ggufs(hub, fetch):
    hub.files = {name: name.encode() for name in ("m-F16.gguf", "m-Q8_0.gguf", "m-Q4_0.gguf")}
    assert (await fetch(f"{REPOSITORY}:4bit")).read_text() == "m-Q4_0.gguf"
    assert (await fetch(f"{REPOSITORY}:8bit")).read_text() == "m-Q8_0.gguf"


@pytest.mark.parametrize(
    ("model", "names", "error", "message"),
    [
        (MODEL, ["two.gguf"], NotFound, "has no one.gguf. Its GGUF files: two.gguf"),
        (REPOSITORY, ["a.gguf", "b.gguf"], InvalidInput, "Name one file.*a.gguf, b.gguf"),
        (f"{REPOSITORY}:4bit", ["m-Q8_0.gguf"], InvalidInput, "Name one file.*m-Q8_0.gguf"),
        (REPOSITORY, ["pytorch_model.bin"], InvalidInput, "no GGUF file"),
        (f"{REPOSITORY}/m-00001-of-00002.gguf", ["m-00001-of-00002.gguf"], InvalidInput, "one part"),
    ],
)
async def test_a_repository_without_one_clear_model_says_what_it_has(
    hub, fetch, model, names, error, message
):
    hub.files = dict.fromkeys(names, b"data")
    with pytest.raises(error, match=message):
        await fetch(model)


async def test_safetensors_are_converted_and_then_removed(hub, fetch, tmp_path):
    hub.files = tiny_llama.files() | {"training_args.bin": b"not needed"}
    reports = []
    path = await fetch(REPOSITORY, reports.append)
    assert path.read_bytes().startswith(b"GGUF")
    assert {name for name, _ in hub.downloads} == set(tiny_llama.files())
    assert (reports[0].stage, reports[-1].stage) == (Stage.DOWNLOADING, Stage.CONVERTING)
    assert reports[-1].done_bytes == reports[-1].total_bytes
    assert list(tmp_path.rglob("*.safetensors")) == []


async def test_another_architecture_is_refused_before_its_weights_are_downloaded(hub, fetch):
    hub.files = tiny_llama.files(model_type="qwen3")
    with pytest.raises(InvalidInput, match=r"^willdo converts only plain Llama"):
        await fetch(REPOSITORY)
    assert ("model.safetensors", 0) not in hub.downloads


async def test_a_path_with_nothing_there_is_named(fetch, tmp_path):
    with pytest.raises(NotFound, match=r"no model at .*gone\.gguf"):
        await fetch(str(tmp_path / "gone.gguf"))
