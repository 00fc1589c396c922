import asyncio
import json
import select
import socket
import subprocess
from contextlib import ExitStack, suppress

from tests.support.client import Client, eventually
from tests.support.real_servers import LAB
from willdo.app.serve import LOG_BYTES
from willdo.core.settings import ServerSettings

KEY = "a-key-that-must-not-be-stored"


def record(cli):
    return json.loads(cli.home.server_file.read_text())


async def test_racing_commands_start_one_server_which_is_then_managed(alone):
    assert (await alone("status", "--json", status=1)).json["running"] is False
    raced = await asyncio.gather(*(alone("jobs", "--json", OPENAI_API_KEY=KEY) for _ in range(4)))
    assert [ran.json for ran in raced] == [{"items": []}] * 4
    assert "".join(ran.err for ran in raced).count("Started willdo in the background") == 1
    first = (await alone("status", "--json")).json["pid"]
    assert "already running" in (await alone("serve", status=1)).err

    assert (await alone("jobs", OPENAI_API_KEY=KEY)).err == ""
    warning = (await alone("jobs", OPENAI_API_KEY="another", WILLDO_TZ="UTC")).err
    assert "(OPENAI_API_KEY, WILLDO_TZ)" in warning and "willdo restart" in warning
    files = [file for file in alone.home.folder.iterdir() if file.is_file()]
    assert not any(KEY.encode() in file.read_bytes() for file in files)

    good = alone.home.config.read_text()
    alone.home.config.write_text("[server]\nprot = 1\n")
    assert "server.prot is not a setting" in (await alone("jobs")).err
    await alone("restart", status=2)
    assert record(alone)["pid"] == first
    alone.home.config.write_text(good)

    assert (await alone("restart", "--json")).json["pid"] != first
    assert (await alone("jobs")).err == ""
    assert (await alone("logs")).out.count("is listening at") == 2
    assert (await alone("stop", "--json")).json == {"stopped": True}
    assert (await alone("stop")).out == "willdo is not running.\n"


async def test_what_a_dead_server_left_behind_is_harmless(alone):
    """Its address and its process id now belong to others, its log is full, and the default port is taken."""
    alone.home.config.unlink()
    alone.home.lock.touch()
    alone.home.log.write_text("old\n" * (LOG_BYTES // 4))
    with ExitStack() as exits:
        with suppress(OSError):
            exits.enter_context(socket.create_server(("127.0.0.1", ServerSettings().port)))
        stranger = exits.enter_context(socket.create_server(("127.0.0.1", 0)))
        bystander = exits.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        exits.callback(bystander.kill)
        stale = {"url": f"http://127.0.0.1:{stranger.getsockname()[1]}", "pid": bystander.pid}
        alone.home.server_file.write_text(json.dumps(stale))

        assert (await alone("stop", "--json")).json == {"stopped": False}
        await alone("jobs")
        assert not record(alone)["url"].endswith(f":{ServerSettings().port}")
        assert bystander.poll() is None
        assert select.select([stranger], [], [], 0)[0] == []
    assert alone.home.log.stat().st_size < 10_000
    assert (await alone("logs", "--json")).json["items"][0] == {"message": "old"}


async def test_a_program_installed_beside_willdo_is_found_without_its_environment(alone):
    assert "connected" in (await alone("tools", "add", "lab", "--", "python3", LAB, PATH="/nowhere")).out


async def test_a_failed_start_shows_its_cause(alone):
    alone.home.config.write_text("[server]\nport = = 1\n")
    failed = await alone("jobs", status=2)
    assert str(alone.home.config) in failed.err and "line 2" in failed.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        alone.home.config.write_text(f"[server]\nport = {taken.getsockname()[1]}\n")
        assert "Cannot listen on" in (await alone("jobs", status=1)).err


async def test_the_bare_command_opens_a_link_that_signs_in_once(alone, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    browser.chmod(0o700)
    ran = await alone(BROWSER=str(browser))
    link = await eventually(lambda: opened.exists() and opened.read_text())
    assert link in ran.out and "willdo setup" in ran.err
    address, _, code = link.partition("/#code=")
    tries = [await Client(address, "none").request("POST", "/sign-in", {"code": code}) for _ in range(2)]
    assert [response.status_code for response in tries] == [204, 401]
    assert (await alone("login")).out.startswith(f"{address}/#code=")

    async with alone.terminal() as terminal:
        await terminal.sees("Choose one now?")
        terminal.types("n\r")
        await terminal.sees("#code=")
        assert await terminal.status() == 0


async def test_a_server_of_another_version_is_warned_of(alone, model):
    model.pages["/api/status"] = {"version": "0.0.1", "unread_notices": 0, "config_problem": None}
    model.pages["/api/me"] = {"notes": []}
    ran = await alone("notes", WILLDO_URL=model.base_url.removesuffix("/v1"), WILLDO_TOKEN="any")
    assert "the server is version 0.0.1" in ran.err
