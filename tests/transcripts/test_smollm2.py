"""What SmolLM2-1.7B-Instruct (Q8_0) really wrote on the embedded engine, as `record.py` took it down."""

import json
from pathlib import Path

import pytest

from tests.support.real_servers import filesystem_server, time_server
from willdo.agent.prompt import without_time_of_day

NO_TOOLS_IN_TEMPLATE = {
    "default_generation_settings": {"n_ctx": 8192},
    "chat_template_caps": {"supports_tools": False},
}


@pytest.fixture
def replay(model, tmp_path):
    """Queues a transcript's replies, and gives what the model was first asked."""
    model.pages["/props"] = NO_TOOLS_IN_TEMPLATE

    def queue(name):
        written = (Path(__file__).with_name("smollm2") / f"{name}.jsonl").read_text()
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
