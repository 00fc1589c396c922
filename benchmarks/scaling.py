"""What ten times as much costs a real server, and whether it grows over many turns. Exits with 1 on a miss.

python -m benchmarks.scaling [--only NAME...] [--turns N]
"""

import argparse
import asyncio
import signal
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

import uvloop

from benchmarks.peers.client import request
from benchmarks.peers.contenders import WILLDO, Contender
from benchmarks.peers.figures import machine, number, table
from benchmarks.peers.processes import Server, Stage, serving, staged
from benchmarks.peers.script import ask_for
from willdo.core.messages import Message, Role
from willdo.core.values import new_id
from willdo.store import messages, runs, schedules, threads
from willdo.store.database import Database, Tx
from willdo.store.people import OWNER
from willdo.when import next_fire, read_rule

ROUNDS = 5
NOISE = 1.25
"""A cost counts as flat, or as in step with its input, within this factor."""
MEMORY_DRIFT = 1.05
LONG_THREAD = "long"


@dataclass(frozen=True)
class Dimension:
    name: str
    size: int
    work: str
    """Something that does depend on it."""
    do: Callable[[Server, int], Awaitable[object]]
    add_one: Callable[[Tx, int], object] | None = None


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [one.name for one in DIMENSIONS]
    parser.add_argument("--only", nargs="*", choices=names, default=names)
    parser.add_argument("--turns", type=int, default=5_000, help="turns in a row; 0 leaves that out")
    options = parser.parse_args()
    WILLDO.install()
    print(machine(), end="\n\n")
    async with staged() as stage:
        grown = [await tenfold(stage, one) for one in DIMENSIONS if one.name in options.only]
        headings = ["of", "from, to", "CPU for a turn, ms", "other work", "CPU for that, ms"]
        print(table(headings, [row for row, _ in grown]), end="\n\n", flush=True)
        is_flat = not options.turns or await turns_in_a_row(stage, options.turns)
    return is_flat and all(is_met for _, is_met in grown)


async def tenfold(stage: Stage, dimension: Dimension) -> tuple[list[str], bool]:
    """A server of each size, measured alternately."""
    sizes, thread = (dimension.size, dimension.size * 10), LONG_THREAD * (dimension.name == "messages")
    turn, work = defaultdict(list), defaultdict(list)
    async with AsyncExitStack() as exits:
        servers = {size: await _filled(exits, stage, dimension, size) for size in sizes}
        for _ in range(ROUNDS):
            for size, server in servers.items():
                work[size].append(await server.cpu_ms(1, dimension.do, server, size))
                turn[size].append(await server.cpu_ms(5, server.turn, ask_for(20), thread))
    turns, works = ([median(samples[size]) for size in sizes] for samples in (turn, work))
    small_and_large = [", ".join(map(number, pair)) for pair in (turns, works)]
    row = [dimension.name, "{:,} to {:,}".format(*sizes), small_and_large[0], dimension.work]
    return [*row, small_and_large[1]], turns[1] <= turns[0] * NOISE and works[1] <= works[0] * 10 * NOISE


async def turns_in_a_row(stage: Stage, count: int) -> bool:
    """The first fifth warms caches up, so growth is counted from its end."""
    readings = []
    async with serving(_CountingTasks("willdo", stores_turns=True), stage, "in-a-row") as server:
        for fifth in range(1, 6):
            cpu = await server.cpu_ms(count // 5, server.turn, ask_for(20))
            held = await _tasks(server), server.process.num_fds()
            readings.append((count // 5 * fifth, cpu, server.megabytes(), *held))
    headings = ["turns", "CPU for a turn, ms", "memory, MiB", "tasks", "open files"]
    print(table(headings, [[number(value) for value in reading] for reading in readings]))
    (_, _, memory, tasks, files), (_, _, last_memory, last_tasks, last_files) = readings[0], readings[-1]
    return last_memory <= memory * MEMORY_DRIFT and last_tasks <= tasks and last_files <= files * NOISE


class _CountingTasks(Contender):
    """`willdo serve`, which on a signal writes down how many tasks it has."""

    def command(self, port: int) -> list[str]:
        code = (
            "import asyncio, pathlib, signal, willdo.cli\n"
            "write = pathlib.Path('tasks.txt').write_text\n"
            "signal.signal(signal.SIGUSR1, lambda *_: write(str(len(asyncio.all_tasks()))))\n"
            "willdo.cli.main()"
        )
        return [sys.executable, "-c", code, "serve", "--port", str(port)]


async def _tasks(server: Server) -> int:
    server.process.send_signal(signal.SIGUSR1)
    await asyncio.sleep(1)
    return int((server.home / "tasks.txt").read_text())


async def _filled(exits: AsyncExitStack, stage: Stage, dimension: Dimension, size: int) -> Server:
    tools = size if dimension.name == "tools" else 0
    server = await exits.enter_async_context(serving(WILLDO, stage, f"{dimension.name}-{size}", tools))
    if add_one := dimension.add_one:
        db = Database(f"sqlite:///{server.home / 'willdo.db'}")
        await db.write(lambda tx: [add_one(tx, place) for place in range(size)])
        db.close()
    while tools and not await _has_tools(server, tools):
        await asyncio.sleep(0.2)
    await server.turn("hi", LONG_THREAD)
    return server


async def _has_tools(server: Server, count: int) -> bool:
    listed = (await request(server.port, f"/api/tools?query=probe_{count - 1}")).json()["items"]
    return any(tool["name"].startswith("stations.") for tool in listed)


def _add_message(tx: Tx, place: int, thread: str = LONG_THREAD) -> None:
    threads.add(tx, OWNER, thread, "A thread")
    role, text = (Role.USER, Role.ASSISTANT)[place % 2], f"Message {place}. " + "Some plain words. " * 10
    messages.add(tx, OWNER, thread, [Message(id=new_id(), role=role, text=text)])


def _add_run(tx: Tx, place: int) -> None:
    order = runs.NewRun(owner=OWNER, kind="job", background=True, request=f"Job {place}")
    runs.move(tx, runs.add_waiting(tx, order), runs.RunStatus.DONE, finished_at=tx.now)


def _add_schedule(tx: Tx, place: int) -> None:
    rule = read_rule({"unit": "week", "start": str(tx.now + timedelta(days=2))}, now=tx.now, zone="UTC")
    timing = {"rule": rule.to_json(), "next_due": next_fire(rule, tx.now)}
    about = {
        "task": schedules.ScheduleTask(title="Stretch", instruction=f"Stretch {place}"),
        "status": "active",
    }
    dates = {"created_at": tx.now, "updated_at": tx.now}
    schedules.add(tx, schedules.Schedule(id=new_id(), owner=OWNER, **about, **timing, **dates))


def _getting(path: str) -> Callable[[Server, int], Awaitable[object]]:
    async def get(server: Server, size: int) -> object:
        return (await request(server.port, path.format(size=size))).json()

    return get


async def _run_plan(server: Server, size: int) -> None:
    """Ten chains of steps."""
    steps = [
        {"id": f"s{place}", "tool": "clock.now", "args": {}, "after": [f"s{place - 10}"] * (place >= 10)}
        for place in range(size)
    ]
    run = (await request(server.port, "/api/runs", {"plan": {"steps": steps}})).json()
    await request(server.port, f"/api/runs/{run['id']}/events")
    if (ended := (await request(server.port, f"/api/runs/{run['id']}")).json())["status"] != "done":
        raise RuntimeError(f"The plan did not finish: {ended['error']}")


DIMENSIONS = (
    Dimension(
        "threads",
        1_000,
        "search them all for a word",
        _getting("/api/threads?query=absent"),
        lambda tx, place: _add_message(tx, 0, f"thread-{place}"),
    ),
    Dimension(
        "messages",
        1_000,
        "read them all",
        _getting(f"/api/threads/{LONG_THREAD}/messages?limit={{size}}"),
        _add_message,
    ),
    Dimension("runs", 1_000, "list the newest", _getting("/api/runs?kind=job"), _add_run),
    Dimension("steps", 100, "run the plan", _run_plan),
    Dimension("schedules", 1_000, "list the newest", _getting("/api/schedules"), _add_schedule),
    Dimension("tools", 300, "search them", _getting("/api/tools?query=reading+at+a+station")),
)

if __name__ == "__main__":
    sys.exit(0 if uvloop.run(main()) else 1)
