"""With a model that makes no mistake, willdo gets every request of the office right."""

from tests.evaluation.reference_programs import PROGRAMS, THOUGHTS
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.evaluation.datasets import office_requests
from willdo.evaluation.office.runner import open_office


def go_no_further_and_repeat_the_last_result(body):
    prompt = body["messages"][-1]["content"]
    if "These lines did not finish" in prompt:
        return "pass"
    return prompt.rpartition("\n## ")[2].partition("\n")[2].partition("\n\nRequest")[0]


async def test_every_request_can_be_expressed_with_no_second_plan_unless_a_tool_fails(tmp_path, model):
    model.script, missed = go_no_further_and_repeat_the_last_result, {}
    model.say("Hello.")
    async with open_office(Config(Home(tmp_path), model.environment)) as runner:
        for request in office_requests((), None):
            model.say(PROGRAMS[request.id], *THOUGHTS[request.id])
            result = await runner.attempt(request)
            plans = [reply for reply in result.replies if reply.purpose == "plan"]
            has_failed = any(call["status"] == "failed" and call["args"] for call in result.calls)
            if result.verdict != "right" or len(plans) > 1 + (has_failed or "ask(" in PROGRAMS[request.id]):
                missed[request.id] = result.error, result.reasons
    assert not missed, str(missed)
