"""Can each of NESTFUL's gold graphs be written as call lines that pass the check?

python benchmarks/nestful_graphs.py NESTFUL_FOLDER
"""

import argparse
import asyncio
from pathlib import Path

from willdo.core.errors import InvalidInput
from willdo.evaluation.nestful import FixedTools, load_cases, score
from willdo.plans import check_plan, read_plan


async def main(path: Path) -> None:
    cases, passed = load_cases(path), 0
    for case in cases:
        try:
            plan = await check_plan(read_plan(case.gold.lines()), FixedTools(case.tools))
            if plan != case.gold or not score(plan, case.gold).arguments:
                raise InvalidInput("Its call lines read back as another plan.")
            passed += 1
        except InvalidInput as error:
            print(f"{case.index}: {' '.join(str(error).splitlines())}")
    print(f"{passed} of {len(cases)} gold graphs pass.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    asyncio.run(main(parser.parse_args().path))
