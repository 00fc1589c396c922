"""How often search finds the tools that a request needs, by words alone and by meaning too.

    python benchmarks/tool_search.py [PATH]

It always measures the loosely worded and non-English requests of `tool_search_cases.json`. PATH holds
`tool.jsonl` and `dev.jsonl` from Seal-Tools (arXiv 2405.08355, Apache-2.0). The weights were tuned on the
even requests of each set alone, so the odd ones give the figure to quote. Meaning is measured if
`willdo embeddings` has put its model in the home.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from willdo.agent.prompt import room_for_tools
from willdo.app import App
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.store.migrate import migrate
from willdo.tools.catalogue import Catalogue
from willdo.tools.embeddings import Embeddings
from willdo.tools.tool import Audience, Tool

TOP = 20
TOP_OF_FIND_TOOLS = 5
SMALL_WINDOW = 8_192
HALVES = {"tuning half": slice(0, None, 2), "held-out half": slice(1, None, 2)}
# Nothing is called, so these only make willdo offer the tools for mail and the web.
SETTINGS = {
    "mail.address": "ann@example.org",
    "mail.smtp_host": "mail.example.org",
    "mail.imap_host": "mail.example.org",
    "web.search_url": "https://search.example.org",
}


async def main(seal_tools):
    for by_meaning in (False, True):
        if by_meaning and not Embeddings(Home().models).is_installed:
            return print("Meaning is not measured. Run `willdo embeddings` first.")
        print("By words and meaning" if by_meaning else "By words alone")
        with tempfile.TemporaryDirectory() as folder:
            home = Home(Path(folder))
            home.models = Home().models if by_meaning else home.models
            config = Config(home, environment={})
            await report_everyday(config)
            if seal_tools:
                await report_seal_tools(config, seal_tools)
    return None


async def everyday(config):
    """willdo's own tools with those of the cases, and the requests."""
    cases = json.loads(Path(__file__).with_name("tool_search_cases.json").read_text("utf-8"))
    config.update(SETTINGS)
    app = App(config, "http://localhost")
    migrate(app.db.engine, app.home.backups)
    app.catalogue.register(*(Tool(name, text, schema({}), None) for name, text in cases["tools"].items()))
    return app, cases["requests"]


async def report_everyday(config):
    app, requests = await everyday(config)
    await report_indexing(app.catalogue)
    toolbox = app.catalogue.toolbox("owner", Audience.CHAT)
    for label, half in HALVES.items():
        for kind, title in ("loose", "loosely worded"), ("other", "not in English"):
            cases = [
                (text, set(names.split())) for its_kind, text, names in requests[half] if its_kind == kind
            ]
            found = offered = 0
            for text, names in cases:
                best = await app.catalogue.search("owner", text, TOP_OF_FIND_TOOLS)
                shown = await toolbox.select(text, room_for_tools(SMALL_WINDOW))
                found += any(tool.name in names for tool in best)
                offered += any(tool.name in names for tool in shown)
            print(
                f"    {label}, {len(cases)} {title}: in the top {TOP_OF_FIND_TOOLS} for {found}, "
                f"offered in a window of {SMALL_WINDOW:,} for {offered}"
            )
    app.db.close()


async def report_seal_tools(config, folder):
    catalogue = Catalogue(config)
    catalogue.register(*(as_tool(row) for row in rows(folder / "tool.jsonl")))
    await report_indexing(catalogue)
    for label, half in HALVES.items():
        await report_recall(label, catalogue, rows(folder / "dev.jsonl")[half])


async def report_indexing(catalogue):
    began = time.process_time()
    await catalogue.indexed("owner")
    count = len(await catalogue.search("owner", "", 100_000))
    print(f"  {count:,} tools indexed in {time.process_time() - began:.2f} CPU s")


async def report_recall(label, catalogue, requests):
    complete, times = 0, []
    for request in requests:
        began = time.process_time()
        found = await catalogue.search("owner", request["query"], TOP)
        times.append((time.process_time() - began) * 1000)
        complete += {call["api"] for call in request["calling"]} <= {tool.name for tool in found}
    share = f"{complete} of {len(requests)} ({complete / len(requests):.1%})"
    print(f"    {label}: every tool in the top {TOP} for {share}; {spread(times)}")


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
    parser.add_argument("path", type=Path, nargs="?")
    asyncio.run(main(parser.parse_args().path))
