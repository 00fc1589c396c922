"""What an edit of `mcp.json` does to a server's calls, and to what it was allowed."""

import json

import pytest

from tests.support.client import LAB, eventually

SERVERS = "/api/settings/servers"


def appending(path, seconds=0):
    return {"id": "add", "tool": "lab.append", "args": {"path": str(path), "line": "one", "seconds": seconds}}


def listing(**servers):
    return json.dumps({"mcpServers": servers})


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (listing(lab={"comand": LAB["command"]}), "last good entry stays"),
        ("", "is empty"),
        (listing(lba=LAB), None),
        (listing(lab=LAB | {"command": "pyton"}), None),
    ],
    ids=["key", "empty", "name", "program"],
)
async def test_a_slip_in_the_file_cuts_no_write_short(willdo, tmp_path, text, warning):
    willdo.add_servers(lab=LAB)
    willdo.configure({"tools.allow": ["lab.*"]})
    run_id = await willdo.start_plan(appending(tmp_path / "log", seconds=1))
    await eventually((tmp_path / "log").exists)

    willdo.home.mcp.write_text(text)
    problem = (await willdo.get(SERVERS))["problem"]

    assert (await willdo.run_when(run_id, "waiting"))["status"] == "done"
    if warning:
        assert warning in problem
        assert (await willdo.run_when(await willdo.start_plan(appending(tmp_path / "log"))))[
            "status"
        ] == "done"


@pytest.mark.parametrize("removed", ["by the route", "while stopped"])
async def test_a_new_server_inherits_nothing_that_a_removed_one_was_allowed(willdo, tmp_path, removed):
    willdo.add_servers(lab=LAB)
    willdo.configure({"tools.allow": ["labels.*"], "tools.deny": ["lab.die"], "tools.users": {"lab": ["*"]}})
    first = await willdo.run_when(await willdo.start_plan(appending(tmp_path / "log")), "waiting")
    await willdo.answer(first["question"], approved=True, always=True)
    await willdo.run_when(first["id"])
    plan = {"steps": [appending(tmp_path / "log")]}
    schedule = await willdo.post("/api/schedules", {"rule": "every year", "plan": plan, "granted": ["lab.*"]})

    if removed == "by the route":
        await willdo.json("DELETE", f"{SERVERS}/lab")
    else:
        await willdo.stop()
        willdo.add_servers()
        await willdo.start()
    await willdo.post(SERVERS, {"name": "lab", "entry": LAB})

    firing = await willdo.post(f"/api/schedules/{schedule['id']}/run")
    assert (await willdo.run_when(firing["run_id"], "waiting"))["status"] == "waiting"
    rules = willdo.app.config.settings.tools
    assert (rules.allow, rules.deny, rules.users) == (("labels.*",), ("lab.die",), {})
