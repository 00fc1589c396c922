"""How close a plan comes to its critical path, on a real server with a real MCP server.

python -m benchmarks.critical_path
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.client import LAB
from tests.support.process import Process

REPEATS = 5


def sleep(name, seconds, after=()):
    return {"id": name, "tool": "lab.sleep", "args": {"seconds": seconds}, "after": list(after)}


def diamond(widths):
    levels = [[f"s{depth}_{place}" for place in range(width)] for depth, width in enumerate(widths)]
    return [
        sleep(name, 1, before) for before, level in zip([[], *levels], levels, strict=False) for name in level
    ]


PLANS = {
    "20 independent two-second steps": (2, [sleep(f"s{number}", 2) for number in range(20)]),
    "a 5-deep diamond of one-second steps": (5, diamond([1, 3, 5, 3, 1])),
}


async def seconds_for(server, steps):
    """From sending the plan to reading the finished run."""
    began = time.perf_counter()
    run_id = await server.start_plan(*steps)
    await server.request("GET", f"/api/runs/{run_id}/events")
    seconds = time.perf_counter() - began
    assert (await server.get(f"/api/runs/{run_id}"))["status"] == "done"
    return seconds


async def main(folder):
    with Process(folder, {}) as server:
        server.add_servers(lab=LAB)
        await seconds_for(server.start(), [sleep("warm", 0)])
        for name, (critical_path, steps) in PLANS.items():
            ratios = sorted([await seconds_for(server, steps) / critical_path for _ in range(REPEATS)])
            spread = f"{ratios[0]:.3f} to {ratios[-1]:.3f}"
            print(f"{name}: {statistics.median(ratios):.3f} times the critical path ({spread})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
