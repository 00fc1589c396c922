"""Starts the nodes and the person, and deals out the faults."""

import asyncio
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random

from benchmarks.drill.audit import audit
from benchmarks.drill.workload import Person, script
from tests.support.postgres import Postgres
from tests.support.process import Process
from tests.support.scripted_model import ScriptedModel
from willdo.cluster.nodes import BEAT_SECONDS
from willdo.store.nodes import DEAD_AFTER

CONFIG = '[tools]\nallow = ["effects.write"]\n[budget]\nday_tokens = 0\n'
SETTLING_SECONDS = 120
_LONG_ENOUGH_TO_BE_BURIED = DEAD_AFTER.total_seconds() + 2 * BEAT_SECONDS + 2


async def drill(folder, kills, node_count=1, seed=1):
    effects, random = folder / "effects", Random(seed)
    effects.touch()
    with ExitStack() as exits:
        environment = exits.enter_context(ScriptedModel(script)).environment
        postgres = exits.enter_context(Postgres(durable=True)) if node_count > 1 else None
        environment |= {"WILLDO_DATABASE_URL": postgres.new_database()} if postgres else {}
        nodes = [
            exits.enter_context(Process(folder / f"node{place}", environment)) for place in range(node_count)
        ]
        for node in nodes:
            node.home.config.write_text(CONFIG)
            node.add_servers(
                effects={
                    "command": sys.executable,
                    "args": [str(Path(__file__).with_name("effects_server.py")), str(effects)],
                }
            )
        await asyncio.gather(*(asyncio.to_thread(node.start) for node in nodes))

        # A frozen node may make its call when it wakes, so there the log cannot rule a call out.
        person = Person(nodes, Random(seed + 1), effects, repeats_in_doubt=not postgres)
        busy = [asyncio.create_task(person.keep_busy()) for _ in range(2)]
        dealt = Counter([await _deal_a_fault(random, nodes, postgres) for _ in range(kills)])
        for task in busy:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        await _settle(person, nodes[0])
        result = await audit(nodes[0], person.ledger, effects)
        result.counts["faults dealt"] = dict(dealt)
        return result


async def _deal_a_fault(random, nodes, postgres):
    exits = [node.child.poll() for node in nodes]
    assert exits == [None] * len(nodes), f"A node ended by itself. Exit statuses: {exits}"
    node, pause = random.choice(nodes), random.uniform(0, 2)
    faults = (
        {"SIGKILL": 6, "SIGKILL and adoption": 1, "SIGSTOP": 2, "Postgres restart": 1}
        if postgres
        else {"SIGKILL": 1}
    )
    [fault] = random.choices(list(faults), list(faults.values()))
    if random.random() < 0.8:
        await node.request("GET", "/api/tools")  # Most faults should fall while tools are being called.
    await asyncio.sleep(pause)
    if fault == "Postgres restart":
        await asyncio.to_thread(postgres.stop)
        await asyncio.to_thread(postgres.start)
    elif fault == "SIGSTOP":
        node.child.send_signal(signal.SIGSTOP)
        await asyncio.sleep(_LONG_ENOUGH_TO_BE_BURIED)
        node.child.send_signal(signal.SIGCONT)
    else:
        node.kill()
        await asyncio.sleep(_LONG_ENOUGH_TO_BE_BURIED if "adoption" in fault else 0)
        await asyncio.to_thread(node.start)
    return fault


async def _settle(person, node):
    """Answer until nothing is left to do. What is still active at the deadline counts as lost."""
    deadline = time.monotonic() + SETTLING_SECONDS
    async with node.connect() as http:
        while time.monotonic() < deadline:
            await person.answer_all(http, [])
            unfinished = (
                await http.get("/api/schedules?status=active"),
                await http.get("/api/runs?active=true"),
            )
            if all(response.json().get("items") == [] for response in unfinished):
                return
            await asyncio.sleep(0.2)
