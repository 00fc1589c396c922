"""How long commands take, in starts of a bare Python. Exits with 1 on a missed target.

python -m benchmarks.commands
"""

import subprocess
import sys
import time
from collections import defaultdict
from statistics import median

import uvloop

from benchmarks.peers.contenders import BIN, WILLDO
from benchmarks.peers.figures import machine, number, spread, table
from benchmarks.peers.processes import serving, staged

ROUNDS = 21
MOST_BARE_STARTS = 15
BARE = "python -c pass"
COMMANDS = {
    BARE: [sys.executable, "-c", "pass"],
    "willdo --help": [BIN / "willdo", "--help"],
    'willdo when "every Monday at 9"': [BIN / "willdo", "when", "every Monday at 9"],
    "willdo jobs": [BIN / "willdo", "jobs"],
}


async def main() -> bool:
    WILLDO.install()
    print(machine(), end="\n\n")
    times = defaultdict(list)
    async with staged() as stage, serving(WILLDO, stage) as server:
        for _ in range(ROUNDS):
            for name, command in COMMANDS.items():
                began = time.perf_counter()
                subprocess.run(command, env=stage.environment(server.home), check=True, capture_output=True)
                times[name].append((time.perf_counter() - began) * 1000)
    starts = {name: median(times[name]) / median(times[BARE]) for name in COMMANDS}
    rows = [[f"`{name}`", spread(times[name]), number(starts[name])] for name in COMMANDS]
    print(table(["command", "ms", "bare starts"], rows))
    return max(starts.values()) <= MOST_BARE_STARTS


if __name__ == "__main__":
    sys.exit(0 if uvloop.run(main()) else 1)
