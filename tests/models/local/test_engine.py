"""The real engine, with SmolLM2-135M-Instruct."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager

import httpx2
import psutil
import pytest

from willdo.core.errors import Unavailable
from willdo.models.local import LocalEngine

WINDOW = 256
QUESTION = "What is the capital of France?"
PARENT = """
import asyncio, pathlib, sys
from willdo.models.local import LocalEngine

async def main(model, log):
    engine = LocalEngine(model, log_path=log, window=256, threads=1)
    async def announce():
        while not engine.pid:
            await asyncio.sleep(0)
        print(engine.pid, flush=True)
    announcing = asyncio.create_task(announce())
    async with engine.serving():
        print("serving", flush=True)
        await asyncio.Event().wait()

asyncio.run(main(*map(pathlib.Path, sys.argv[1:])))
"""


@pytest.fixture
async def engine_for(tmp_path):
    engines = []

    def engine_for(model, **options):
        engines.append(
            LocalEngine(model, log_path=tmp_path / "engine.log", window=WINDOW, threads=1, **options)
        )
        return engines[-1]

    yield engine_for
    for engine in engines:
        await engine.stop()


@pytest.fixture
def engine(engine_for, smoke_model):
    return engine_for(smoke_model)


async def ask(address, text=QUESTION, *, key=None, **options):
    async with httpx2.AsyncClient(timeout=120, trust_env=False) as client:
        return await client.post(
            f"{address.base_url}/chat/completions",
            headers={"Authorization": f"Bearer {key or address.api_key}"},
            json={"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 10}
            | options,
        )


async def use(engine):
    async with engine.serving() as address:
        assert "Paris" in (await ask(address)).text
        return engine.pid


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def waits_inside_the_engine(process):
    imported = any("xllamacpp" in region.path for region in process.memory_maps())
    return imported and process.status() == psutil.STATUS_SLEEPING


async def test_it_starts_on_first_use_and_only_once(engine):
    assert engine.pid is None
    pids = await asyncio.gather(use(engine), use(engine))
    assert {*pids, await use(engine)} == {engine.pid}


async def test_a_reply_streams_in_pieces(engine):
    async with engine.serving() as address:
        response = await ask(address, stream=True)
    *events, last = [
        line.removeprefix("data: ") for line in response.text.splitlines() if line[:5] == "data:"
    ]
    pieces = [json.loads(event)["choices"][0]["delta"].get("content") or "" for event in events]
    assert len(pieces) > 3
    assert "".join(pieces).startswith("The capital of France is Paris")
    assert last == "[DONE]"


async def test_only_loopback_and_the_key_reach_it(engine, tmp_path):
    async with engine.serving() as address:
        child = psutil.Process(engine.pid)
        assert {socket.laddr.ip for socket in child.net_connections()} == {"127.0.0.1"}
        assert (await ask(address, key="wrong")).status_code == 401
        seen_by_others = [child.cmdline(), address, (tmp_path / "engine.log").read_text()]
        assert address.api_key not in repr(seen_by_others)


async def test_an_overflow_names_the_window_and_does_no_harm(engine):
    async with engine.serving() as address:
        pid = engine.pid
        error = (await ask(address, "word " * WINDOW)).json()["error"]
    assert (error["type"], error["n_ctx"]) == ("exceed_context_size_error", WINDOW)
    assert await use(engine) == pid


async def test_it_is_restarted_after_it_dies(engine):
    first = await use(engine)
    psutil.Process(first).kill()
    await until(lambda: engine.pid is None)
    assert await use(engine) != first


async def test_a_retry_straight_after_a_crash_reaches_a_new_server(engine):
    async with engine.serving() as address:
        crashed = engine.pid
        psutil.Process(crashed).kill()
        # Blocking keeps the event loop from hearing of the exit first.
        with pytest.raises(httpx2.TransportError):
            httpx2.get(address.base_url, trust_env=False, timeout=60)
    assert await use(engine) != crashed


async def test_it_is_unloaded_when_idle_but_never_while_in_use(engine_for, smoke_model):
    engine = engine_for(smoke_model, idle_seconds=0.01)
    first = await use(engine)
    async with engine.serving():
        await use(engine)
        await asyncio.sleep(0.1)
        assert engine.pid == first
    await until(lambda: has_ended(first))
    assert await use(engine) != first


async def test_stopping_ends_the_child(engine):
    pid = await use(engine)
    await engine.stop()
    assert not psutil.pid_exists(pid)


async def test_stopping_during_a_load_tells_whoever_waits(engine):
    waiting = asyncio.create_task(use(engine))
    await until(lambda: engine.pid)
    psutil.Process(engine.pid).suspend()
    await engine.stop()
    with pytest.raises(Unavailable, match="stopped while it loaded"):
        await waiting


async def test_one_caller_giving_up_does_not_stop_the_load(engine):
    impatient = asyncio.create_task(use(engine))
    await until(lambda: engine.pid)
    loading = engine.pid
    impatient.cancel()
    assert await use(engine) == loading


@asynccontextmanager
async def parent_killed_afterwards(model, log):
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", PARENT, model, log, stdout=PIPE)
    try:
        yield parent.stdout
    finally:
        parent.kill()
        await parent.wait()


async def test_it_ends_when_its_parent_is_killed(smoke_model, tmp_path):
    async with parent_killed_afterwards(smoke_model, tmp_path / "engine.log") as output:
        child = int(await output.readline())
        assert await output.readline() == b"serving\n"
        assert not has_ended(child)
    await until(lambda: has_ended(child))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it ends when the load does")
async def test_it_ends_when_its_parent_is_killed_during_a_load_that_hangs(tmp_path):
    endless = tmp_path / "model.gguf"
    os.mkfifo(endless)
    async with parent_killed_afterwards(endless, tmp_path / "engine.log") as output:
        endless.write_bytes(b"GGUF")
        child = int(await output.readline())
        # Nobody writes again, so the child waits for ever to open its model.
        await until(lambda: waits_inside_the_engine(psutil.Process(child)))
    await until(lambda: has_ended(child))


async def test_a_file_cut_short_is_named_and_works_once_replaced(engine_for, smoke_model, tmp_path):
    model = tmp_path / "model.gguf"
    with smoke_model.open("rb") as whole:
        model.write_bytes(whole.read(5_000_000))
    engine = engine_for(model)
    with pytest.raises(Unavailable, match="corrupted or incomplete"):
        await use(engine)
    model.unlink()
    model.symlink_to(smoke_model)
    await use(engine)


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), (b"<html>", "not a GGUF file")])
async def test_a_missing_or_foreign_file_is_named(engine_for, tmp_path, content, message):
    model = tmp_path / "model.gguf"
    if content:
        model.write_bytes(content)
    with pytest.raises(Unavailable, match=message):
        await use(engine_for(model))
