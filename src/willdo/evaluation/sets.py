"""Which cases are to be scored."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from willdo.core.errors import InvalidInput
from willdo.evaluation import nestful
from willdo.evaluation.bench import Bench, Case
from willdo.evaluation.bfcl import bfcl_cases
from willdo.evaluation.builtin import builtin_cases
from willdo.evaluation.office import test, tune
from willdo.evaluation.office.checks import OfficeRequest

C = TypeVar("C", Case, OfficeRequest)

_OTHER_TOOLS = 3
_HALVES = {"tune": tune.REQUESTS, "test": test.REQUESTS}


def load(paths: Sequence[Path], only: Sequence[str] = (), sample: int | None = None) -> list[Case]:
    """The built-in set if there is no path. `only` names groups or cases. A sample is always the same."""
    found = [case for path in paths for case in _cases_at(path)] if paths else builtin_cases()
    return _pick(list({case.id: case for case in found}.values()), only, sample)


def office_requests(only: Sequence[str] = (), sample: int | None = None) -> list[OfficeRequest]:
    """`only` may also name a half, and then the groups and cases are those of that half."""
    names = [name.strip().casefold() for name in only]
    halves = _HALVES.keys() & names or _HALVES.keys()
    requests = [one for half, written in _HALVES.items() if half in halves for one in written]
    return _pick(requests, [name for name in names if name not in _HALVES], sample)


def _pick(cases: list[C], only: Sequence[str], sample: int | None) -> list[C]:
    wanted = {name.strip().casefold() for name in only}
    if unknown := wanted - {name.casefold() for case in cases for name in (case.id, case.group)}:
        groups = ", ".join(dict.fromkeys(case.group for case in cases))
        raise InvalidInput(f"There is no group or case {min(unknown)}. The groups are {groups}.")
    cases = [case for case in cases if not wanted or wanted & {case.id.casefold(), case.group.casefold()}]
    # Shuffled whole, so that a larger sample holds a smaller one and can go on from its results.
    drawn = {case.id for case in random.Random(0).sample(cases, len(cases))[:sample]}
    return [case for case in cases if case.id in drawn]


def _cases_at(path: Path) -> list[Case]:
    if path.name.endswith("-data.json") or (path.is_dir() and any(path.glob("*-data.json"))):
        return [
            Case(f"nestful_{one.index}", "nestful", partial(_plan, one), is_plan=True)
            for one in nestful.load_cases(path)
        ]
    files = sorted(path.glob("BFCL*.json")) if path.is_dir() else [path]
    if cases := [case for file in files for case in bfcl_cases(file)]:
        return cases
    raise InvalidInput(f"{path} holds no cases. Give BFCL's BFCL*.json or NESTFUL's *-data.json.")


async def _plan(case: nestful.Case, bench: Bench) -> nestful.Score:
    return nestful.score(await bench.plan(case.request, case.shown(_OTHER_TOOLS)), case.gold)
