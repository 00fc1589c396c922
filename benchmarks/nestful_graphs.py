"""Can each of NESTFUL's gold graphs be written as call lines that pass the check?

python benchmarks/nestful_graphs.py NESTFUL_FOLDER

Some gold calls give a value of another type than their own tool asks for. So each graph is checked twice:
against the tools as they are specified, and against the same tools without their parameters' types.
"""

import argparse
import asyncio
from dataclasses import replace
from pathlib import Path

from willdo.core.errors import InvalidInput
from willdo.evaluation.nestful import FixedTools, load_cases
from willdo.plans import check_plan, read_plan


async def main(path):
    cases = load_cases(path)
    for title, tools in [("as specified", cases[0].tools), ("without types", map(untyped, cases[0].tools))]:
        toolbox = FixedTools(tuple(tools))
        refused = {case.index: why for case in cases if (why := await problem(case.gold, toolbox))}
        print(f"Tools {title}: {len(cases) - len(refused)} of {len(cases)} gold graphs pass.")
        for index, why in refused.items():
            print(f"  {index}: {why}")


async def problem(gold, toolbox):
    try:
        await check_plan(gold, toolbox)
        return None if read_plan(gold.lines()) == gold else "Its call lines read back as another plan."
    except InvalidInput as error:
        return str(error).partition("\n")[0]


def untyped(tool):
    properties = {name: {} for name in tool.parameters["properties"]}
    return replace(tool, parameters=tool.parameters | {"properties": properties})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    asyncio.run(main(parser.parse_args().path))
