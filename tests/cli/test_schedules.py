import asyncio
import json
import subprocess
import sys
import threading
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.support.cli import Cli
from tests.support.client import eventually
from tests.support.process import Process
from tests.support.scripted_model import Turn

NOW = "2027-01-15T10:00:00-05:00"
ITALIAN = "Ricordami ogni domenica alle 9 di annaffiare le piante"
READ = json.dumps({"rule": {"weekdays": ["sun"]}})


async def test_a_reminder_set_with_no_model_arrives_once_across_kills(tmp_path, database_url):
    with Process(tmp_path / "home", database_url) as server:
        said = await Cli.of(server.start())("remind me in 2 seconds to stretch")
        server.kill()
        await eventually(server.start().inbox)
        server.kill()

        assert "Reminder: Stretch" in said.out
        assert [notice["text"] for notice in await server.start().inbox()] == ["Reminder: Stretch"]


async def test_when_reads_a_phrase_in_the_homes_zone_and_asks_the_model_only_if_unsure(tmp_path, model):
    (tmp_path / "config.toml").write_bytes(b'\xef\xbb\xbfTimezone = "america/new_york"\r\n')
    cli = Cli(tmp_path, model.environment)
    sure = await cli("when", "every other Tuesday", "--now", NOW, "--count", 2, "--json")
    unsure = await cli("when", ITALIAN, "--no-model", "--json", status=1)
    assert sure.json["fires"] == ["2027-01-19T09:00:00-05:00", "2027-02-02T09:00:00-05:00"]
    assert (unsure.json["ok"], model.requests) == (False, [])

    model.say(READ)
    assert "Sun 2027-01-17 09:00" in (await cli("when", ITALIAN, "--now", NOW)).out
    assert not (tmp_path / "willdo.db").exists()


async def test_adding_waits_for_a_model_that_is_slower_than_any_other_request_may_be(cli, model):
    release = threading.Event()
    model.say(Turn(READ, hold=release))
    impatient = (
        "from willdo.cli import client; client.TIMEOUT_SECONDS = 3; from willdo.cli import main; main()"
    )
    command = await asyncio.create_subprocess_exec(
        *[sys.executable, "-c", impatient, "schedules", "add", ITALIAN, "--json"],
        env=cli.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    await eventually(lambda: model.requests)

    await asyncio.sleep(4)
    release.set()

    assert json.loads((await command.communicate())[0])["status"] == "unconfirmed"


async def test_a_batch_gives_one_result_for_each_line_however_it_was_saved(tmp_path):
    good = json.dumps({"text": "in ten minutes", "now": NOW, "tz": "asia/tokyo"})
    bad = ["not json", "[]", '{"text": "daily", "now": "soon"}', '{"text": "daily", "tz": 3}']
    lines = "\ufeff" + "\r\n".join([good, "", *bad, good])
    ran = await Cli(tmp_path)("when", "--batch", "--no-model", stdin=lines)

    results = [json.loads(line) for line in ran.out.splitlines()]
    assert [result["ok"] for result in results] == [True, False, False, False, False, True]
    assert results[0]["fires"] == ["2027-01-16T00:10:00+09:00"]


def test_when_loads_nothing_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "willdo", "when", "every Monday"]
    ran = subprocess.run(command, env=Cli(tmp_path).environment, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "willdo.when" in loaded and not loaded & {"pydantic", "asyncio", "rich", "sqlalchemy"}


async def test_a_plan_is_scheduled_run_and_managed_from_the_terminal(cli, tmp_path):
    (plan := tmp_path / "clock.plan").write_text("now = clock.now()")
    made = (
        await cli("schedules", "add", "every day at 7am", "--plan", plan, "--target", "report", "--json")
    ).json
    short = made["id"][:6]

    await cli("schedules", "run", short)
    assert "Every Friday at 17:00" in (await cli("schedules", "edit", short, "--when", "Fridays at 5pm")).out
    assert "done" in (await cli("schedules", "history", short)).out
    assert (await cli("reports", "show", "last")).out.startswith("# Plan: now")
    assert "BYDAY=FR" in (await cli("schedules", "export")).out
    await cli("schedules", "pause", short)
    assert "paused" in (await cli("schedules")).out
    await cli("schedules", "delete", short)
    await cli("schedules", "show", made["id"], status=1)


async def test_a_rule_from_the_model_is_confirmed_at_the_terminal_or_left_waiting(cli, model):
    model.say(READ, READ)
    assert "questions approve" in (await cli("schedules", "add", ITALIAN, status=3)).err

    async with cli.terminal("schedules", "add", ITALIAN) as terminal:
        await terminal.sees("Every Sunday")
        terminal.types("y\r")
        await terminal.sees("active")
        assert await terminal.status() == 0


async def test_times_are_shown_in_the_persons_zone_and_not_the_machines(cli, willdo):
    await willdo.json("PATCH", "/api/me", {"zone": "utc+5:30"})
    said = await cli("remind me every day at 9am to stretch")
    assert "→ Scheduled.\n" in said.err
    [schedule] = (await willdo.get("/api/schedules"))["items"]
    firing = await willdo.post(f"/api/schedules/{schedule['id']}/run")

    history = await cli("schedules", "history", "last", TZ="America/Lima")

    due = datetime.fromisoformat(firing["due"]).astimezone(ZoneInfo("Asia/Kolkata"))
    assert f"{due:%Y-%m-%d %H:%M}" in history.out and f"{due:%Y-%m-%d %H:%M}" in (await cli("inbox")).out
