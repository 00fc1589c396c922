"""What runs is what was meant: with its secrets whole, as it was edited, and after what the person said."""

import json
import threading

from tests.support.client import eventually
from tests.support.scripted_model import Turn
from willdo.core.redaction import register_secret

SECRET = "marketing-2027"
TEXT = f"Budget for {SECRET}\n"


def plan_file(willdo):
    register_secret(SECRET)
    file = willdo.home.workspace / "owner" / "plan.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(TEXT)
    return file


async def test_a_secret_passes_whole_between_steps_and_is_shown_nowhere(willdo, model):
    file = plan_file(willdo)
    model.say("It is a budget.")
    plan = "old = workspace.read('plan.txt')\nworkspace.write('plan.txt', old + think('What?', old))\nold"
    run_id = (await willdo.post("/api/runs", {"plan": plan}))["id"]
    question = await willdo.question()
    await willdo.restart()
    await willdo.answer(question, approved=True)

    run = await willdo.run_when(run_id)

    assert file.read_text() == f"{TEXT}It is a budget."
    assert SECRET not in json.dumps([question, run, model.requests, await willdo.inbox()])
    assert "Budget for [secret]" in run["answer"]


async def test_a_model_cannot_write_the_mark_back_in_the_place_of_a_secret(willdo, model):
    file = plan_file(willdo)
    willdo.configure({"tools.allow": ["workspace.write"]})
    rewrite = ("workspace.write", {"path": "plan.txt", "text": "Budget for [secret]\nMore"})
    model.say(Turn(calls=[("workspace.read", {"path": "plan.txt"})]), Turn(calls=[rewrite]), "Added.")

    run = await willdo.run_when((await willdo.chat("Add a line to plan.txt")).run_id)

    assert (file.read_text(), run["status"]) == (TEXT, "failed")
    assert "would store [secret]" in run["error"]


async def test_the_mark_can_be_written_where_the_person_wrote_it(willdo):
    written = willdo.add_tool("notes.write")
    willdo.configure({"tools.allow": ["notes.write"]})
    await willdo.run_when(
        (await willdo.post("/api/runs", {"plan": "notes.write(text='a [secret] plan')"}))["id"]
    )
    assert written == [{"text": "a [secret] plan"}]


async def test_an_edit_that_is_always_allowed_runs_and_is_kept_though_the_run_is_cancelled(willdo):
    paid, _ = willdo.add_tool("bank.pay"), willdo.add_tool("bank.close")
    run_id = (await willdo.post("/api/runs", {"plan": "bank.pay(amount=1000)\nbank.close()"}))["id"]
    await willdo.answer(await willdo.question(), approved=True, args={"amount": 10}, always=True)
    await eventually(willdo.questions)

    run = await willdo.post(f"/api/runs/{run_id}/cancel")

    assert paid == [{"amount": 10}]
    assert "1000" not in json.dumps(
        [run["plan"], run["plan_lines"], run["steps"], run["trajectory"][0]["args"]]
    )


async def test_a_job_reads_a_waiting_message_before_it_starts_a_write(willdo, model):
    written, thinking = willdo.add_tool("files.write"), threading.Event()
    willdo.configure({"tools.allow": ["files.write"]})
    model.say(Turn(calls=[("files.write", {})], hold=thinking), "I left it alone.")
    job = await willdo.start_job("Tidy the file")
    await eventually(lambda: is_asked(model))

    await willdo.post(f"/api/runs/{job}/messages", {"text": "Stop, do not touch that file"})
    thinking.set()

    run = await willdo.run_when(job)
    assert (written, run["status"], run["trajectory"][0]["status"]) == ([], "done", "skipped")
    assert "do not touch" in json.dumps(model.requests[1])


async def is_asked(model):
    return model.requests


async def test_the_person_is_told_of_an_attachment_that_the_model_refused(willdo, model):
    image = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}
    model.say(Turn("This model does not support image input.", status=400), "What picture?")

    stream = await willdo.chat(messages=[{"id": "m", "role": "user", "content": [image]}])

    assert "cannot read your attachment" in stream.text
