"""How often search finds every tool that a request needs, among the tools of Seal-Tools.

    python benchmarks/tool_search.py PATH

PATH holds `tool.jsonl` and `dev.jsonl` from Seal-Tools (arXiv 2405.08355, Apache-2.0). The weights were
tuned on the even requests alone, so the odd ones give the figure to quote.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from willdo.core.config import Config
from willdo.core.home import Home
from willdo.tools.catalogue import Catalogue
from willdo.tools.tool import Audience, Tool

TOP = 20


async def main(folder):
    tools = [as_tool(row) for row in rows(folder / "tool.jsonl")]
    requests = rows(folder / "dev.jsonl")
    with tempfile.TemporaryDirectory() as home:
        config = Config(Home(Path(home)), environment={})
        catalogue = await indexed(config, tools)
        await report_recall("tuning half", catalogue, requests[0::2])
        await report_recall("held-out half", catalogue, requests[1::2])
        await report_selection(catalogue, requests)
        await report_selection(await indexed(config, tools[::10]), requests)


async def indexed(config, tools):
    catalogue = Catalogue(config)
    catalogue.register(*tools)
    began = time.process_time()
    await catalogue.search("owner", "anything")
    print(f"{len(tools):,} tools indexed in {time.process_time() - began:.2f} CPU s")
    return catalogue


async def report_recall(label, catalogue, requests):
    complete, times = 0, []
    for request in requests:
        began = time.process_time()
        found = await catalogue.search("owner", request["query"], TOP)
        times.append((time.process_time() - began) * 1000)
        complete += {call["api"] for call in request["calling"]} <= {tool.name for tool in found}
    share = f"{complete} of {len(requests)} ({complete / len(requests):.1%})"
    print(f"  {label}: every tool in the top {TOP} for {share}; {spread(times)}")


async def report_selection(catalogue, requests):
    toolbox, times = catalogue.toolbox("owner", Audience.CHAT), []
    for request in requests:
        began = time.process_time()
        await toolbox.select(request["query"], tokens=2_000)
        times.append((time.process_time() - began) * 1000)
    print(f"  choosing 2,000 tokens of tools: {spread(times)}")


def spread(times):
    return f"median {statistics.median(times):.1f} CPU ms, slowest {max(times):.1f}"


def as_tool(row):
    """Only what an MCP server would send, so the data set's own subject labels are left out."""
    parameters = schema(row["parameters"]) | {"required": row["required"]}
    return Tool(row["api_name"], row["api_description"], parameters, None, output=schema(row["responses"]))


def schema(fields):
    properties = {name: {"description": field.get("description", "")} for name, field in fields.items()}
    return {"type": "object", "properties": properties}


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    asyncio.run(main(parser.parse_args().path))
