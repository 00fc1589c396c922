"""What many schedules cost a real server: idle CPU, and the time to deliver reminders that are due together.

    python -m benchmarks.schedules [--schedules N] [--due N] [--idle-seconds S]

It uses no model, and exits with 1 if a goal is missed. `benchmarks/when.py` times the parser.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import psutil

from tests.support.process import Process
from willdo.core.values import new_id
from willdo.store import people, schedules
from willdo.store.database import Database
from willdo.store.schedules import Schedule, ScheduleStatus, ScheduleTask
from willdo.when import next_fire, read_rule

IDLE_PERCENT = 2
DELIVERY_SECONDS = 10
BARE_STARTS = 15


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--due", type=int, default=1_000)
    parser.add_argument("--idle-seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Process(Path(folder), {}) as server:
        server.start().kill()
        now = datetime.now(UTC)
        await store(server, options.schedules, {"unit": "week", "start": str(now + timedelta(days=2))})
        due = (datetime.now(UTC) + timedelta(seconds=options.idle_seconds + 30)).replace(microsecond=0)
        await store(server, options.due, {"at": due.isoformat()})
        idle = await idle_percent(server.start(), options.idle_seconds)
        assert datetime.now(UTC) < due, "The server was too slow to start for the idle time to be measured."
        seconds, texts = await delivery(server, due, options.due)
        starts = start_of_when(server.environment)
    once = len(texts) == len(set(texts)) == options.due
    print(f"idle with {options.schedules:,} schedules: {idle:.2f}% of a core (goal: under {IDLE_PERCENT})")
    print(f"{options.due:,} reminders due together: {seconds:.2f} s (goal: under {DELIVERY_SECONDS})")
    print(f"each delivered once: {once}")
    print(f"`willdo when`: {starts:.1f} starts of a bare Python, in CPU time (goal: under {BARE_STARTS})")
    sys.exit(not (once and idle < IDLE_PERCENT and seconds < DELIVERY_SECONDS and starts < BARE_STARTS))


async def store(server: Process, count: int, fields: dict[str, str]) -> None:
    now = datetime.now(UTC)
    rule = read_rule(fields, now=now, zone="America/New_York")
    timing = {"rule": rule.to_json(), "next_due": next_fire(rule, now), "created_at": now, "updated_at": now}
    tasks = (ScheduleTask(title="Stretch", instruction=f"Stretch {number}") for number in range(count))
    made = [
        Schedule(id=new_id(), owner=people.OWNER, task=task, status=ScheduleStatus.ACTIVE, **timing)
        for task in tasks
    ]
    db = Database(f"sqlite:///{server.home.database}")
    await db.write(lambda tx: [schedules.add(tx, schedule) for schedule in made])
    db.close()


async def idle_percent(server: Process, seconds: float) -> float:
    process = psutil.Process(server.child.pid)
    await asyncio.sleep(3)
    before = sum(process.cpu_times()[:2])
    await asyncio.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before) / seconds * 100


async def delivery(server: Process, due: datetime, count: int) -> tuple[float, list[str]]:
    """Seconds from the due time until a client has them all, and the inbox a little later."""
    await asyncio.sleep(due.timestamp() - time.time())
    async with asyncio.timeout(120):
        while not any(one["seq"] >= count for one in (await server.get("/api/inbox", limit=1))["items"]):
            await asyncio.sleep(0.05)
    seconds = time.time() - due.timestamp()
    await asyncio.sleep(2)
    return seconds, [notice["text"] for notice in (await server.get("/api/inbox", limit=10_000))["items"]]


def start_of_when(environment: dict[str, str]) -> float:
    def cpu_seconds(*arguments: str) -> float:
        before = getrusage(RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
        after = getrusage(RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    when = min(cpu_seconds("-m", "willdo", "when", "every Monday at 9") for _ in range(5))
    return when / min(cpu_seconds("-c", "pass") for _ in range(5))


if __name__ == "__main__":
    asyncio.run(main())
