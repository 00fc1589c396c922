"""The manual's examples: those that need no model or network are run, and the rest are parsed."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest

from tests.support.cli import Cli
from willdo.cli import discovery
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.plans import read_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    lines = [
        line.removeprefix("$ ")
        for block in blocks(text, "sh", "console")
        for line in block.replace("\\\n", "").splitlines()
    ]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("willdo ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


async def test_getting_started_works_with_no_model(unstarted, monkeypatch):
    monkeypatch.chdir(ROOT)
    del unstarted.environment["OPENAI_BASE_URL"], unstarted.environment["WILLDO_MODEL"]
    cli = Cli.of(await unstarted.start())
    section = (ROOT / "docs/getting-started.md").read_text().split("## With no model")[1].split("## ")[0]

    printed = [(await cli(*words)).out for words in commands(section)]

    assert len(printed) == 5 and "Monday" in printed[2]


async def test_the_api_pages_first_request_works(willdo):
    [body] = re.findall(r"-d '(.*)'", (ROOT / "docs/api.md").read_text())

    response = await willdo.request("POST", "/api/runs", content=body)

    assert (await willdo.run_when(response.json()["id"]))["status"] == "done"


@every_page
def test_every_example_parses(page, tmp_path):
    text, home = page.read_text(), Home(tmp_path)
    for name, *rest in filter(None, commands(text)):
        if " " not in name:
            command = discovery.load(name)
            while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
                command = command.get_command(click.Context(command), rest.pop(0))
            command.make_parser(click.Context(command)).parse_args(rest)
    for block in blocks(text, "toml"):
        home.config.write_text(block)
        Config(home, {})
    for block in blocks(text, "json"):
        json.loads(block)
    for block in blocks(text, "json", "python") if page.name == "plans.md" else ():
        assert read_plan(block).steps


@every_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
