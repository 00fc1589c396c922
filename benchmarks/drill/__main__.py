"""python -m benchmarks.drill [--kills 200] [--nodes 3] [--seed 1]

The seed fixes the faults and the mix of work. Where in the code a kill falls is up to the machine.
"""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.drill.run import drill

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--nodes", type=int, default=1, help="More than one runs on a Postgres of its own.")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="willdo-drill-"))
result = asyncio.run(drill(folder, options.kills, options.nodes, options.seed))
for name, value in result.counts.items():
    print(f"{name}: {value}")
for name, broken in result.faults.items():
    print(f"{name}: {len(broken)}", *broken[:10])
print(f"The homes and logs are in {folder}")
sys.exit(not result.is_clean)
