import asyncio

import pytest

from tests.support.cli import Cli
from tests.support.client import LAB, eventually
from tests.support.scripted_model import Turn
from willdo.tools.tool import Effect

PLAN = 'now = clock.now(zone="UTC")\nnote = workspace.write(path="day.txt", text=now.date)'


async def test_a_written_plan_shows_its_plan_steps_and_calls(cli, willdo, model):
    willdo.configure({"tools.allow": ["workspace.write"]})
    ran = await cli("run", "-", "--show-plan", "--show-trajectory", stdin=PLAN)
    assert ran.out.startswith(PLAN) and "now (done, " in ran.out
    assert [line.split()[:2] for line in ran.err.splitlines()] == [
        ["✓", "now"],
        ["✓", "note"],
        ["Carried", "out:"],
    ]
    assert list(willdo.home.workspace.rglob("day.txt")) and not model.requests
    assert (await cli("runs")).err == ""


async def test_json_stands_alone_whatever_else_is_asked_for(cli):
    run = (await cli("run", "-", "--json", "--show-plan", "--show-trajectory", stdin=PLAN, status=3)).json
    assert (run["status"], run["question"]["tool"]) == ("waiting", "workspace.write")
    assert [call["status"] for call in run["trajectory"]] == ["done", "waiting"]


async def test_a_dry_run_prints_the_plan_once_and_calls_nothing(cli, willdo, model):
    model.say(PLAN)
    assert (await cli("plan", "note the date", "--dry-run")).out.strip() == PLAN
    assert (await cli("run", "-", "--dry-run", "--show-plan", stdin=PLAN)).out.count(PLAN) == 1
    assert (await cli("run", "-", "--dry-run", "--json", stdin=PLAN)).json["trajectory"] == []
    assert not await willdo.questions()


async def test_a_plan_that_worked_is_exported_and_run_again_with_no_model(cli, model):
    model.say('now = clock.now(zone="UTC")', "It is late.")
    assert (await cli("plan", "what time is it?")).out == "It is late.\n"
    for form in ([], ["--json"]):
        exported = await cli("runs", "export", "last", *form)
        run = (await cli("run", "-", "--json", stdin=exported.out)).json
        assert [call["tool"] for call in run["trajectory"]] == ["clock.now"]
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'now = clock.now()\nlater = clock.now(zone="UTC"\n', "line 2"),
        (b"now = clock.nwo()", "Step now: There is no tool clock.nwo"),
        ("café = clock.now()".encode("latin-1"), "not UTF-8"),
        (b"#" * 1_000_001, "larger than"),
        (None, "No such file"),
    ],
    ids=["syntax", "tool", "encoding", "size", "missing"],
)
async def test_a_bad_plan_file_gives_file_place_and_cause(cli, willdo, tmp_path, content, cause):
    file = tmp_path / "bad.plan"
    if content:
        file.write_bytes(content)
    ran = await cli("run", file, "--json", status=2)
    assert ran.err.count(str(file)) == 1 and cause.lower() in ran.err.lower()
    assert ran.json["error"] == ran.err.strip()
    assert not (await willdo.get("/api/runs"))["items"]


async def test_a_failed_step_is_exit_status_1_with_its_cause(cli):
    ran = await cli("run", "-", stdin='text = workspace.read(path="none.txt")', status=1)
    assert "✗ text = " in ran.err and "none.txt" in ran.err.splitlines()[-1]


async def test_a_tools_text_is_shown_as_it_is(cli, willdo, tmp_path):
    async def changes(*_):
        return "modified: __init__.py\n# not a heading"

    willdo.add_tool("lab.changes", changes, effect=Effect.READ_ONLY)
    (tmp_path / "changes.plan").write_text("changes = lab.changes()")
    async with cli.terminal("run", tmp_path / "changes.plan") as terminal:
        await terminal.sees("modified: __init__.py\n# not a heading")


async def test_a_running_step_is_shown_live_and_ctrl_c_cancels_it(cli, willdo, tmp_path):
    willdo.add_tool("lab.wait", lambda *_: asyncio.Event().wait(), effect=Effect.READ_ONLY)
    (tmp_path / "slow.plan").write_text("slow = lab.wait()")
    async with cli.terminal("run", tmp_path / "slow.plan") as terminal:
        await terminal.sees("slow = lab.wait()")
        terminal.types("\x03")
        assert await terminal.status() == 1
        assert terminal.raw.rindex(b"\x1b[?25h") > terminal.raw.rindex(b"\x1b[?25l")
    assert (await willdo.get("/api/runs"))["items"][0]["status"] == "cancelled"


async def test_a_tools_own_form_is_filled_in_the_terminal(unstarted, tmp_path):
    unstarted.add_servers(lab=LAB)
    cli = Cli.of(await unstarted.start())
    (tmp_path / "form.plan").write_text('asked = lab.elicit(question="Your colour?")')
    async with cli.terminal("run", tmp_path / "form.plan") as terminal:
        await terminal.sees("[n] no")
        terminal.types("y\rteal\r")
        await terminal.sees('"answer": "teal"')
        assert await terminal.status() == 0


@pytest.mark.parametrize("command", ["plan", "ask"])
async def test_a_command_follows_its_run_through_a_kill_of_the_server(process, model, command):
    cli = Cli(process.home.folder, {"WILLDO_TOKEN": process.token})
    first = {"plan": "now = clock.now()", "ask": Turn(calls=[("clock.now", {})])}[command]
    model.say(first, Turn("It is getting ", hang=True), "It is getting late.")
    await asyncio.to_thread(process.start)
    following = asyncio.create_task(cli(command, "what time is it?"))
    await eventually(lambda: len(model.requests) == 2)
    process.kill()
    process.port = 0
    await asyncio.to_thread(process.start)
    ran = await following
    assert ran.out == "It is getting late.\n"
    assert ran.err.count("clock.now()") == 1 and "Waiting for it to come back" in ran.err
