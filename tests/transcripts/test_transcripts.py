"""What SmolLM2-1.7B-Instruct (Q8_0) and SmolLM3-3B (4 bits) really wrote, as `record.py` took it down."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.mail_servers import Authority, smtp_server
from tests.support.real_servers import filesystem_server, git_server, time_server
from willdo.agent.prompt import without_time_of_day
from willdo.tools.tool import Effect

NO_TOOLS_IN_TEMPLATE = {
    "default_generation_settings": {"n_ctx": 8192},
    "chat_template_caps": {"supports_tools": False},
}


@pytest.fixture
def replay(model, tmp_path):
    """Queues a transcript's replies, and gives what the model was first asked."""
    model.pages["/props"] = NO_TOOLS_IN_TEMPLATE

    def queue(name, **ids):
        [written] = [path.read_text() for path in Path(__file__).parent.glob(f"*/{name}.jsonl")]
        for recorded, actual in ids.items():
            written = written.replace(recorded, actual)
        lines = [json.loads(line) for line in written.replace("/tmp/desk", str(tmp_path)).splitlines()]
        model.say(*(line["reply"] for line in lines))
        return without_time_of_day(lines[0]["asked"]).rpartition("Request: ")[2]

    return queue


async def test_an_answer_is_shown_without_its_label(willdo, replay):
    stream = await willdo.chat(replay("answer"))

    assert stream.text == "The leaves change colour in autumn because of the shorter days and cooler nights."


async def test_a_note_is_saved_beside_the_others(willdo, replay):
    await willdo.json("PATCH", "/api/me", {"notes": ["Lives in Leeds"]})

    stream = await willdo.chat(replay("note"))

    assert (await willdo.get("/api/me"))["notes"] == ["Lives in Leeds", "I take my tea without sugar."]
    assert "add_note" not in stream.text


async def test_a_schedule_is_made_through_the_model(willdo, replay, model):
    stream = await willdo.chat(replay("schedule"))

    [schedule] = (await willdo.get("/api/schedules"))["items"]
    assert schedule["status"] == "active" and "Every Monday at 09:00" in stream.text
    assert len(model.requests) == 1


async def test_a_plan_passes_one_real_servers_result_to_another(unstarted, replay, tmp_path):
    (tmp_path / "zone.txt").write_text("Asia/Tokyo")
    unstarted.add_servers(files=filesystem_server(tmp_path), time=time_server())
    willdo = await unstarted.start()

    run = await willdo.run_when((await willdo.post("/api/runs", {"request": replay("plan")}))["id"])

    assert (run["status"], run["usage"]["model_calls"]) == ("done", 2)
    assert [call["tool"] for call in run["trajectory"]] == ["files.read_file", "time.get_current_time"]
    assert run["trajectory"][1]["result"]["datetime"].endswith("+09:00")


async def test_the_request_for_hi_stays_small_with_tools_and_examples_as_text(willdo, replay, model):
    replay("answer")

    await willdo.chat("hi")

    [request] = model.requests
    assert "tools" not in request and len(json.dumps(request)) <= 5_000


async def test_a_refused_read_is_put_right_by_asking_for_its_arguments(unstarted, replay):
    unstarted.add_servers(time=time_server())
    willdo = await unstarted.start()

    run = await willdo.run_when((await willdo.post("/api/runs", {"request": replay("tokyo")}))["id"])

    *refused, converted = [call for call in run["trajectory"] if call["tool"] == "time.convert_time"]
    assert (run["status"], {call["status"] for call in refused}) == ("done", {"failed"})
    assert converted["result"]["source"]["datetime"][11:16] == "09:00"
    assert converted["result"]["target"]["timezone"] == "Asia/Tokyo"


async def test_commits_since_a_date_are_counted(unstarted, replay, model, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=Desk", "-c", "user.email=desk@example.org"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for day in ("2026-11-20", "2026-12-02", "2026-12-10", "2026-12-28"):
        dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"{day}T10:00:00Z")
        subprocess.run(
            [*git, "commit", "--quiet", "--allow-empty", "-m", day], env=os.environ | dates, check=True
        )
    unstarted.add_servers(git=git_server(tmp_path))
    willdo = await unstarted.start()

    stream = await willdo.chat(replay("commits"))

    assert model.requests[1]["messages"][-1]["content"].count("Commit: ") == 3 and "3 commits" in stream.text


async def test_a_mail_is_sent_after_its_approval(willdo, replay, tmp_path):
    async with smtp_server(Authority(tmp_path)) as smtp:
        willdo.configure(smtp.settings)
        await willdo.chat(replay("mail"))
        question = await willdo.question()
        assert smtp.mails == []

        await willdo.answer(question, approved=True)

        assert (await willdo.run_when(question["run_id"]))["status"] == "done"
        assert [(mail["To"], mail["Subject"]) for mail in smtp.mails] == [
            ("ann@example.org", "I will be late")
        ]


async def test_a_reminder_is_moved(willdo, replay):
    await willdo.chat("remind me tomorrow at 7am to take the bins out")
    [before] = (await willdo.get("/api/schedules"))["items"]

    await willdo.chat(replay("move", **{"22f76d9836b3": before["id"]}))

    [after] = (await willdo.get("/api/schedules"))["items"]
    assert after["fires"] == [before["fires"][0].replace("T07:00", "T07:30")] != before["fires"]


async def test_a_years_work_orders_are_counted(willdo, replay, model):
    """This was recorded over AssetOpsBench's server, which needs CouchDB. Here a tool stands in for that."""

    async def work_orders(args, context):
        return {"result": {"total": 33, "work_orders": [{"wo_id": f"WO{n}"} for n in range(33)]}}

    asked = willdo.add_tool("wo.get_work_orders", work_orders, effect=Effect.READ_ONLY)

    run = await willdo.run_when((await willdo.post("/api/runs", {"request": replay("work_orders")}))["id"])

    assert asked == [{"equipment_id": "CWC04013", "start_date": "2017-01-01", "end_date": "2017-12-31"}]
    assert run["status"] == "done" and "33" in model.requests[1]["messages"][-1]["content"]
