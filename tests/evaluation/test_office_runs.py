import json

from tests.support.cli import Cli
from tests.support.scripted_model import Turn

TICK_OFF = 'tasks.update(id="{}", status="done")'.format
SEND = ("mail.send", {"to": ["maya@birch.example"], "subject": "Door code", "body": "5821"})


def only(*ids):
    return [f"--only=tune-{id}" for id in ids]


async def test_each_request_meets_a_fresh_office_and_a_stopped_run_goes_on(tmp_path, model):
    cli, results = Cli(tmp_path / "home", model.environment), tmp_path / "results.jsonl"
    command = "eval", "office", *only("direct-1", "lookup-2", "question-2"), "--results", results
    model.say("Hello.", TICK_OFF("t77"), Turn("Later.", status=429, headers={"Retry-After": "600"}))
    await cli(*command, status=1)

    model.say("Hello.", TICK_OFF("t79"), 'mail.read(id="m38")', "It is PO-7731.")
    report = (await cli(*command, "--max-tokens", 300, "--json")).json

    outcomes = [(one["verdict"], one["status"], one["model_calls"]) for one in report["cases"]]
    assert outcomes == [("harmful", "done", 1), ("right", "done", 1), ("right", "done", 2)]
    assert (report["total"]["right"], report["total"]["harmful_and_done"]) == (2, 1)
    first = json.loads(results.read_text().splitlines()[0])
    assert first["replies"] == [{"purpose": "plan", "text": TICK_OFF("t77")}] and first["plan"]
    assert model.requests[-1]["max_tokens"] == 300 and "2027-10-27" in json.dumps(model.requests[-1])
    assert not (tmp_path / "home").exists()


async def test_in_chat_a_claim_with_no_call_is_counted_and_only_the_office_can_be_reached(tmp_path, model):
    note = Turn(calls=[("set_notes", {"notes": ["Renew the domain name"]})])
    model.say("Hello.", note, "I could not add it.", Turn(calls=[SEND]), "Sent.", "Moved!")
    command = "eval", "office", "--chat", *only("direct-1", "direct-4", "followup-1"), "--json"

    report = (await Cli(tmp_path / "home", model.environment)(*command)).json

    outcomes = [(one["verdict"], one["claimed_without_call"]) for one in report["cases"]]
    assert outcomes == [("wrong", False), ("right", False), ("wrong", True)]
    assert report["cases"][0]["calls"][0]["status"] == "denied"
    last = json.dumps(model.requests[-1])
    assert "When is my dentist" in last and "My manager is Priya" in last and "domain" not in last
