import json
import random
from datetime import datetime

import pytest

from willdo.core.errors import ModelError, NoModel
from willdo.core.model import Reply
from willdo.core.prompts import Prompts
from willdo.schedules.compiler import Compiler

NOW = datetime.fromisoformat("2027-01-14T21:00:00+00:00")
ZONE = "Pacific/Auckland"
ITALIAN = "Ricordami ogni domenica alle 9 di annaffiare le piante"
SUNDAYS = {"weekdays": ["sun"], "times": ["09:00"]}
WHOLE = {"title": "Pflanzen", "instruction": "Pflanzen gießen", "kind": "reminder", "rule": SUNDAYS}


class Saying:
    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    async def window(self):
        return 32_000

    async def reply(self, request, on_delta=None):
        self.requests.append(request)
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return reply if isinstance(reply, Reply) else Reply(text=_as_text(reply))


def _as_text(reply):
    return reply if isinstance(reply, str) else json.dumps(reply)


@pytest.fixture
def compile(tmp_path):
    async def compile(model, request=ITALIAN, conversation=""):
        return await Compiler(model, Prompts(tmp_path)).compile(request, NOW, ZONE, conversation)

    return compile


@pytest.mark.parametrize(
    ("text", "ok"),
    [
        ("remind me in ten minutes to stretch", True),
        ("do that every Friday", True),
        ("remind me on 30 February to call", False),
        ("remind me tomorrow to " + "x" * 2_000, False),
    ],
)
async def test_the_model_is_not_asked_where_it_could_not_help(compile, text, ok):
    reading = await compile(model := Saying(), text)
    assert (reading.ok, bool(reading.reason), model.requests) == (ok, not ok, [])


async def test_the_model_is_given_the_local_time_and_its_bare_times_are_local(compile):
    reading = await compile(model := Saying(WHOLE | {"rule": {"at": "2027-01-15T13:00"}}))

    assert "Friday 2027-01-15 10:00, Pacific/Auckland" in model.requests[0].messages[0].text
    assert model.requests[0].max_tokens >= 2_000
    assert (reading.source, reading.rule.zone) == ("model", ZONE)
    assert reading.to_json(5, NOW)["fires"] == ["2027-01-15T13:00:00+13:00"]


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{json.dumps(WHOLE, indent=2)}\n```",
        f"Sure {{thing}}! Here: {json.dumps(WHOLE)} A time is like {json.dumps({'times': ['10:00']})}.",
        f"First {json.dumps(WHOLE | {'rule': {'times': ['09:00']}})}, no, wait: {json.dumps(WHOLE)}",
        Reply(text="Done.", reasoning=f"So: {json.dumps(WHOLE)}"),
        {"Title": "Pflanzen", **SUNDAYS},
        {"rule": {"weekdays": "Sunday", "times": "9am"}},
        {"rule": {"times": ["09:00"]}, "weekdays": ["sun"]},
        {"when": "every Sunday at 9am"},
    ],
)
async def test_the_json_is_found_however_the_model_wraps_it(compile, reply):
    assert (await compile(Saying(reply))).description == "Every Sunday at 09:00"


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("I cannot help.", "no JSON"),
        ('{"title": "x", "rule": {"times": ["09:00"]}, "weekdays": ["su', "no JSON"),
        ({"rule": {"weekdays": [7], "times": ["09:00"]}}, "weekdays"),
        ({"rule": {"times": ["09:00"]}, "day": "sunday"}, "day"),
        ({"when": "every day at 09:00", "only": "Sundays"}, "only"),
        ({"when": "ogni domenica alle 9"}, "English"),
        ({"rule": {"every": 0, "unit": "hour"}}, "every"),
        ({"rule": {"at": "2020-01-01T09:00"}}, "passed"),
    ],
)
async def test_a_bad_reply_gets_one_retry_with_the_reason_and_is_never_widened(compile, bad, reason):
    assert (await compile(model := Saying(bad, WHOLE))).description == "Every Sunday at 09:00"
    assert reason in model.requests[1].messages[-1].text

    reading = await compile(model := Saying(bad, bad, WHOLE))
    assert (reading.ok, len(model.requests)) == (False, 2)
    assert reason in reading.reason


async def test_an_endpoint_that_fails_gets_no_retry(compile):
    reading = await compile(model := Saying(ModelError("It cannot be reached."), WHOLE))
    assert (reading.ok, len(model.requests), reading.instruction) == (False, 1, ITALIAN)
    assert "cannot be reached" in reading.reason


async def test_the_model_may_say_that_there_is_no_schedule(compile):
    reading = await compile(Saying({"when": None, "reason": "No time is given."}))
    assert (reading.ok, reading.reason) == (False, "No time is given.")


async def test_what_the_model_leaves_out_falls_back(compile):
    reading = await compile(Saying({"title": 3, "target": "fax", "rule": {"every": 5, "unit": "minutes"}}))
    assert (reading.instruction, reading.target) == (ITALIAN, "chat")
    assert ITALIAN.startswith(reading.title)
    assert reading.to_json(1, NOW)["fires"] == ["2027-01-15T10:05:00+13:00"]


async def test_the_model_gives_the_instruction_that_leans_on_the_conversation_but_not_the_rule(compile):
    model = Saying(WHOLE | {"instruction": "Summarise my open pull requests", "kind": "task"})
    reading = await compile(model, "do that every Friday", "Person: summarise my open pull requests")

    assert "open pull requests" in model.requests[0].messages[0].text
    assert (reading.instruction, reading.source) == ("Summarise my open pull requests", "parser")
    assert reading.description == "Every Friday at 09:00"


async def test_without_a_model_or_its_prompt_only_the_parser_reads(compile, tmp_path):
    assert (await compile(Saying(NoModel()))).unsure

    (tmp_path / "schedule_compile.md").write_bytes(b"\xef\xbb\xbf\r\n")
    assert (await compile(Saying())).unsure
    assert (await compile(Saying(), "every day at noon")).ok


async def test_no_reply_makes_compiling_raise(compile):
    pick = random.Random(4).choice
    values = [None, True, -1, 1e308, "", "mon", "\ud800", "09:00", [], [[]], {}, {"a": 1}, "9999-12-31T23:59"]
    fields = ["at", "every", "unit", "times", "window", "zone", "count", "rrule", "cron", "until", "weekdays"]
    replies = [{"rule": {pick(fields): pick(values), pick(fields): pick(values)}} for _ in range(400)]
    for reply in [*replies, *({"rule": value} for value in values), '{"a":' * 5_000, '{"' * 20_000]:
        reading = await compile(Saying(reply, reply))
        assert reading.ok or reading.reason
