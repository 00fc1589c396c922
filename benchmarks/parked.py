"""What 5,000 jobs that wait for an answer cost, and how soon a cancel cuts a model off.

python -m benchmarks.parked [JOBS]
"""

import asyncio
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.client import eventually
from tests.support.process import Process
from tests.support.scripted_model import ScriptedModel, Turn

STARTS = 5
IDLE_SECONDS = 20


def cpu_seconds(server):
    return sum(psutil.Process(server.child.pid).cpu_times()[:2])


def start_up(server):
    began = time.perf_counter()
    server.start()
    spent = time.perf_counter() - began, cpu_seconds(server)
    server.kill(signal.SIGTERM)
    return spent


async def park(server, jobs):
    async with server.connect() as http:
        for number in range(jobs):
            (await http.post("/api/runs", json={"goal": f"Job {number}"})).raise_for_status()
        while (await http.get("/api/status")).json()["open_questions"] < jobs:
            await asyncio.sleep(1)


async def seconds_to_cancel(server, model):
    model.say(Turn("Thinking", hang=True))
    job_id = await server.start_job("Ponder")
    await eventually(lambda: model.active)
    began = time.perf_counter()
    await server.post(f"/api/runs/{job_id}/cancel")
    await eventually(lambda: model.hangups)
    return time.perf_counter() - began


async def main(folder, jobs):
    with (
        ScriptedModel(lambda body: Turn(calls=[("ask_user", {"question": "Which?"})])) as model,
        Process(folder / "empty", model.environment) as empty,
        Process(folder / "full", model.environment) as full,
    ):
        full.home.config.write_text("[budget]\nday_tokens = 0\n")
        await park(full.start(), jobs)
        full.kill()
        start_up(empty)
        pairs = [(start_up(empty), start_up(full)) for _ in range(STARTS)]
        for place, measure in enumerate(("time", "CPU")):
            ratio = statistics.median(parked[place] / bare[place] for bare, parked in pairs)
            print(f"start-up {measure} with {jobs:,} parked jobs: {ratio:.2f} times an empty home's")
        full.start()
        await asyncio.sleep(3)
        before = cpu_seconds(full)
        await asyncio.sleep(IDLE_SECONDS)
        print(f"idle CPU: {(cpu_seconds(full) - before) / IDLE_SECONDS:.2%} of a core")
        print(f"a cancel cut the model's stream in {await seconds_to_cancel(full, model):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 5_000))
