"""Two nodes on one Postgres: one in this process, and one that can be killed or frozen."""

import asyncio
import json
import signal
import threading
from datetime import timedelta

import pytest

from tests.support.client import LAB, agui_input, eventually
from tests.support.harness import Willdo
from tests.support.process import Process
from tests.support.scripted_model import Turn
from willdo.store import nodes


@pytest.fixture
async def pair(tmp_path, model, postgres_url):
    environment = model.environment | {"WILLDO_DATABASE_URL": postgres_url}
    here = Willdo(tmp_path / "here", environment)
    with Process(tmp_path / "there", environment, here.token) as there:
        await here.start()
        await asyncio.to_thread(there.start)
        yield here, there
        await here.stop()


async def test_tokens_cancels_slots_and_settings_cross_nodes(pair, model):
    here, there = pair
    here.configure({"model.slots": 1, "server.port": 1234})
    await eventually(lambda: there.home.config.exists() and "slots = 1" in there.home.config.read_text())
    assert "1234" not in there.home.config.read_text()

    model.say(Turn("Live from there", hang=True), "Now me.")
    turn = asyncio.create_task(there.chat("Talk"))
    await eventually(lambda: model.requests)
    waiting = asyncio.create_task(here.chat("Me too", thread="other"))
    heard = ""
    async with here.connect() as http, http.sse("/agui", method="POST", json=agui_input()) as source:
        async for event in source:
            heard += json.loads(event.data).get("delta", "")
            if heard == "Live from there" and not model.hangups:
                assert len(model.requests) == 1
                await here.post(
                    f"/api/runs/{(await here.get('/api/threads/thread'))['active_run_id']}/cancel"
                )
                break

    assert (await turn)[-1]["outcome"] == {"type": "cancelled"}
    assert ((await waiting).text, len(model.hangups)) == ("Now me.", 1)


async def test_a_frozen_nodes_run_is_adopted_and_it_does_no_harm_when_it_wakes(pair, model, tmp_path):
    here, there = pair
    effects, release = tmp_path / "effects", threading.Event()
    here.add_servers(lab=LAB)
    here.configure({"tools.allow": ["lab.*"]})
    await eventually(lambda: there.home.mcp.exists() and there.home.config.exists())
    write = [("lab.append", {"path": str(effects), "line": "once"})]
    model.say(Turn(calls=write, hold=release), Turn(calls=write), "Written.")
    await here.stop()  # Otherwise this node might be the one to take the turn from the queue.
    turn = asyncio.create_task(there.chat("Write it"))
    await eventually(lambda: model.requests)
    await here.start()

    there.child.send_signal(signal.SIGSTOP)
    release.set()

    async def is_adopted():
        await here.app.db.write(nodes.beat, here.app.node)
        await here.app.db.write(nodes.remove_silent, timedelta(seconds=2))
        return len(model.requests) == 3

    await eventually(is_adopted)
    there.child.send_signal(signal.SIGCONT)

    assert (await turn).text == "Written."
    assert effects.read_text().split() == ["once"]


async def test_an_outage_is_a_503_and_work_goes_on_after_it(tmp_path, model, postgres, postgres_url):
    willdo = await Willdo(tmp_path, model.environment | {"WILLDO_DATABASE_URL": postgres_url}).start()
    release = threading.Event()
    model.say(Turn("Kept.", hold=release))
    job_id = await willdo.start_job("Outlast it")
    await eventually(lambda: model.requests)

    postgres.stop()
    try:
        release.set()
        refusal = await willdo.request("POST", "/api/runs", {"goal": "Another"})
    finally:
        postgres.start()

    assert (refusal.status_code, refusal.json()["class"]) == (503, "StoreDown")
    assert ((await willdo.run_when(job_id))["answer"], len(model.requests)) == ("Kept.", 1)
    await willdo.stop()
