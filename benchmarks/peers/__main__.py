"""Measures willdo beside its peers, which it first installs under .bench/. Exits with 1 on a missed target.

It needs Linux, an otherwise idle machine, and about ten minutes.
"""

import argparse
import sys

import uvloop

from benchmarks.peers import measures
from benchmarks.peers.contenders import EVERYONE
from benchmarks.peers.figures import Figures, machine
from benchmarks.peers.processes import staged
from benchmarks.peers.targets import verdicts

PARTS = {"starts": measures.starts, "turns": measures.turns, "tasks": measures.tasks}


async def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    names = [one.name for one in EVERYONE]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the servers to measure")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    everyone, figures = [one for one in EVERYONE if one.name in options.only], Figures()
    for contender in everyone:
        contender.install()
    print(machine(), flush=True)
    async with staged() as stage:
        for part in options.parts:
            print(f"Measuring {part}.", file=sys.stderr)
            await PARTS[part](stage, everyone, options.rounds, figures)
    print(f"\n{figures.tables()}\n")
    judged = list(verdicts(figures, everyone))
    for is_met, words in judged:
        print("met   " if is_met else "MISSED", words)
    return all(is_met for is_met, _ in judged)


sys.exit(0 if uvloop.run(main()) else 1)
