import json
import re

from tests.support.cli import Cli
from tests.support.scripted_model import Turn
from willdo.core.model import Tier
from willdo.evaluation.harness import open_harness

ONLY = [f"--only={case}" for case in ("no-tool-1", "note-2", "note-3", "routing-4", "plan-3")]
ORDER = 'order = shop.order(order_id="A-17")\nparcels.track(tracking_number=order.tracking_number)'


async def test_a_run_that_stops_goes_on_and_scores_without_touching_the_home(tmp_path, model):
    cli, results = Cli(tmp_path / "home", model.environment), tmp_path / "results.jsonl"
    forgetful = Turn(calls=[("set_notes", {"notes": ["Locker 214"]})])
    model.say("Hello.", "Hello.", forgetful, Turn("Later.", status=429, headers={"Retry-After": "600"}))
    await cli("eval", *ONLY, "--results", results, status=1)

    model.say("Hello.", Turn(calls=[("set_notes", {"notes": ["Window seats"]})]), "Milk, I guess.", ORDER)
    report = (await cli("eval", *ONLY, "--results", results, "--json")).json

    verdicts = {case["id"]: (case["tools"], case["edges"], case["arguments"]) for case in report["cases"]}
    assert verdicts == {
        "no-tool-1": (True, None, True),
        "note-2": (True, None, False),
        "note-3": (True, None, True),
        "routing-4": (False, None, False),
        "plan-3": (True, True, True),
    }
    assert report["total"]["model_calls"] == 5 and report["total"]["input_tokens"] > 0
    assert not (tmp_path / "home").exists()


async def test_the_model_is_asked_what_a_real_turn_would_ask_it(willdo, model):
    def without_the_day(request):
        lines = re.sub(r"\[It is .*?\]", "[time]", json.dumps([request["messages"], request["tools"]])).split(
            "\\n"
        )
        return [line for line in lines if not line.startswith("Today is")]

    model.script = lambda _: "Hello."
    willdo.configure({"model.window": 4096})
    await willdo.json("PATCH", "/api/me", {"notes": ["Lives in Leeds"]})

    await willdo.chat("What is in shopping.txt?")
    async with open_harness(willdo.app.config, Tier.FAST) as (harness, _):
        await harness.first_reply("What is in shopping.txt?", ["Lives in Leeds"])

    assert without_the_day(model.requests[-1]) == without_the_day(model.requests[0])
