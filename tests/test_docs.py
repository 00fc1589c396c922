"""The manual's examples: those that need no model or network are run, and the rest are parsed."""

import asyncio
import doctest
import json
import re
import shlex
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import click
import pytest

from tests.support.cli import COMMAND, Cli
from willdo import when
from willdo.cli.root import load_command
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


async def typed(cli, line):
    """As a shell would run it, pipes and all."""
    shell = f'willdo() {{ {shlex.join(COMMAND)} "$@"; }}; {line}'
    ran = await asyncio.to_thread(
        subprocess.run, shell, shell=True, env=cli.environment, input="", capture_output=True, text=True
    )
    assert ran.returncode == 0, f"{line}\n{ran.stderr}"
    return ran.stdout


async def test_getting_started_works_with_no_model_and_no_clone(unstarted, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    del unstarted.environment["OPENAI_BASE_URL"], unstarted.environment["WILLDO_MODEL"]
    cli = Cli.of(await unstarted.start())
    section = (ROOT / "docs/getting-started.md").read_text().split("## With no model")[1].split("## ")[0]

    printed = [await typed(cli, line) for line in blocks(section, "sh")[0].splitlines()]

    assert len(printed) == 5 and "Monday" in printed[2] and "+09:00" in printed[3]


async def test_the_readmes_commands_work_with_the_tools_of_a_new_home(willdo, model, monkeypatch):
    monkeypatch.chdir(ROOT)
    model.say('tokyo = clock.now(zone="Asia/Tokyo")', "It is late.", "Pack a coat.")
    lines = blocks((ROOT / "README.md").read_text(), "sh")[1].splitlines()

    reminder, written, planned, job = [await typed(Cli.of(willdo), line) for line in lines]

    assert "Tuesday" in reminder and "Asia/Tokyo" in written and "It is late." in planned
    assert (await willdo.run_when(job.split()[2].rstrip(".")))["answer"] == "Pack a coat."
    assert len(model.requests) == 3


def test_the_python_example_prints_what_it_says_and_names_all_that_is_public():
    text = (ROOT / "docs/schedule-phrases.md").read_text()
    [example] = blocks(text, "pycon")
    session = doctest.DocTestParser().get_doctest(example, {}, "schedule-phrases.md", None, 0)

    assert doctest.DocTestRunner().run(session) == (0, len(session.examples))
    assert [name for name in when.__all__ if not re.search(rf"`{name}\b", text)] == []


def test_the_tables_of_phrases_are_read_without_a_model():
    table = (ROOT / "docs/schedule-phrases.md").read_text().split("| kind | examples |")[1].split("\n\n")[0]
    rows = dict(re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE))
    now = datetime(2027, 1, 13, 8, tzinfo=UTC)
    for kind, examples in rows.items():
        for phrase in examples.replace("`", "").split("; "):
            lead = {"limits": "every day", "zones": "every day at 9" if phrase[0] == "U" else ""}.get(
                kind, ""
            )
            assert when.read_request(f"remind me {lead} {phrase}", now=now, zone="UTC").ok, phrase


def test_each_row_of_the_table_of_languages_means_one_rule():
    table = (ROOT / "docs/schedule-phrases.md").read_text().split("| Chinese |\n")[1].split("\n\n")[0]
    now = datetime(2027, 1, 13, 8, tzinfo=UTC)
    for row in table.splitlines()[1:]:
        readings = [when.read_request(phrase, now=now, zone="UTC") for phrase in row.split("|")[2:-1]]
        assert [one.language for one in readings if one.ok] == ["de", "fr", "es", "zh"], row
        assert len({one.rule for one in readings}) == 1, row


async def test_the_api_pages_first_request_works(willdo):
    [body] = re.findall(r"-d '(.*)'", (ROOT / "docs/api.md").read_text())

    response = await willdo.request("POST", "/api/runs", content=body)

    assert (await willdo.run_when(response.json()["id"]))["status"] == "done"


@every_page
def test_every_example_parses(page, tmp_path):
    text, home = page.read_text(), Home(tmp_path)
    for name, *rest in filter(None, commands(text)):
        if " " not in name:
            command = load_command(name)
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
