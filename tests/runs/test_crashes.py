"""A real server process, killed with SIGKILL."""

import asyncio
from contextlib import suppress

import httpx2
import pytest

from tests.support.client import LAB, eventually
from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn


def append(name, path, **args):
    return {"id": name, "tool": "lab.append", "args": {"path": str(path), "line": name, **args}}


async def test_after_a_kill_nothing_is_lost_and_nothing_is_done_twice(process, model, tmp_path):
    effects = tmp_path / "effects"
    effects.touch()
    process.add_servers(lab=LAB, gated=LAB)
    process.home.config.write_text('[tools]\nallow = ["lab.*"]\n')
    has_restarted = False

    def script(body):
        if body["messages"][-1]["role"] == "user":
            return Turn(
                calls=[("lab.append", {"path": str(effects), "line": body["messages"][-1]["content"][-4:]})]
            )
        return Turn("Finished.", hang=not has_restarted)

    model.script = script
    process.start()
    approval = await process.start_plan(append("approved", effects) | {"tool": "gated.append"})
    question = await process.question()
    cut = await process.start_plan(
        append("first", effects), append("cut", effects, seconds=600) | {"after": ["first"]}
    )
    job = await process.start_job("A task")
    turn = asyncio.create_task(process.chat("A turn"))
    await eventually(lambda: len(effects.read_text().split()) == 4 and len(model.requests) == 4)

    process.kill()
    with suppress(httpx2.TransportError):
        await turn
    has_restarted = True
    process.start()

    await process.answer(question, approved=True)
    doubt = (await process.run_when(cut, "waiting"))["question"]
    assert (doubt["kind"], doubt["args"]["line"]) == ("unknown_outcome", "cut")
    assert [(await process.run_when(run))["status"] for run in (approval, job)] == ["done", "done"]
    [resumed] = (await process.get("/api/runs", kind="turn"))["items"]
    assert (await process.run_when(resumed["id"]))["answer"].startswith("Finished.")
    assert sorted(effects.read_text().split()) == ["approved", "cut", "first", "task", "turn"]
    assert len(model.requests) == 6
    assert sorted(notice["run_id"] for notice in await process.inbox()) == sorted(
        [approval, job, resumed["id"]]
    )


@sqlite_only
@pytest.mark.parametrize(("field", "tries"), [("goal", 2), ("request", 1)])
async def test_a_run_that_keeps_meeting_crashes_is_given_up_and_told(process, model, field, tries):
    """A job makes progress in its first execution, by reading its messages, so that one does not count."""
    process.home.config.write_text("[runs]\nattempts = 1\n")
    model.script = lambda body: Turn("Thinking", hang=True)
    job_id = (await process.start().post("/api/runs", {field: "Doomed"}))["id"]

    for attempt in range(1, tries + 1):
        await eventually(lambda attempt=attempt: len(model.requests) == attempt)
        process.kill()
        process.start()

    job = await process.run_when(job_id)
    assert (job["status"], job["reason"], len(model.requests)) == ("failed", "crashed", tries)
    assert [notice["run_id"] for notice in await process.inbox()] == [job_id]
