"""What is recorded of a call: whether it is a write, whether its result says that it failed, and its text."""

import json

import pytest

from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn
from tests.tools.bench import bare_server
from willdo.tools.tool import Effect

NEEDS_TO = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}
SERVICED = "The boiler was serviced on 4 May. Next service: November."


def reply(*texts, structured=None):
    content = {"content": [{"type": "text", "text": text} for text in texts]}
    return {"reply": content | ({"structuredContent": structured} if structured is not None else {})}


@pytest.fixture
async def echoing(unstarted):
    """A willdo with two real MCP servers, whose tool `call` sends back the result that it is given."""
    unstarted.add_servers(write=bare_server(), read=bare_server())
    unstarted.configure({"tools.allow": ["write.*"], "tools.read_only": ["read.*"]})
    return await unstarted.start()


async def chat_calls(willdo, model, *calls):
    model.say(Turn(calls=calls), "Seen.")
    run = await willdo.run_when((await willdo.chat("Go")).run_id)
    by_key = sorted(run["trajectory"], key=lambda call: call["key"])
    return by_key, [one["content"] for one in model.requests[-1]["messages"] if one["role"] == "tool"]


async def test_a_call_records_whether_it_is_a_write_however_far_it_got(willdo, model):
    willdo.add_tool("mail.send", parameters=NEEDS_TO)
    willdo.add_tool("mail.erase")
    willdo.add_tool("mail.find", parameters=NEEDS_TO, effect=Effect.READ_ONLY)
    willdo.configure({"tools.allow": ["mail.send"], "tools.deny": ["mail.erase"]})
    wishes = [
        ("mail.send", {"to": "ann"}),
        ("mail.send", {}),
        ("mail.erase", {}),
        ("mail.find", {}),
        ("no.such_tool", {}),
        ("add_note", {"note": "Likes tea"}),
        ("schedule", {"request": "remind me every Monday at 9 to stretch"}),
        ("list_schedules", {}),
    ]

    calls, _ = await chat_calls(willdo, model, *wishes)

    assert [(call["status"], call["writes"]) for call in calls] == [
        ("done", True),
        ("failed", True),
        ("denied", True),
        ("failed", False),
        ("failed", False),
        ("done", True),
        ("done", True),
        ("done", False),
    ]


@sqlite_only
async def test_a_plan_is_no_write_and_its_steps_are_even_while_they_wait(willdo, model):
    willdo.add_tool("mail.send", parameters=NEEDS_TO)
    model.say(Turn(calls=[("plan", {"request": "Mail Ann"})]), 'sent = mail.send(to="ann")')

    run = await willdo.run_when((await willdo.chat("Mail Ann")).run_id, "waiting")

    assert [(call["tool"], call["writes"]) for call in run["trajectory"]] == [
        ("plan", False),
        ("mail.send", True),
    ]


@sqlite_only
async def test_a_write_that_reports_its_failure_stops_the_step_that_would_say_paid(echoing):
    declined = reply(json.dumps({"success": False, "message": "Card declined", "invoice": 7}))
    record = reply(structured={"build": 7, "status": "failed", "ok": False})
    steps = [
        {"id": "build", "tool": "read.call", "args": record},
        {"id": "pay", "tool": "write.call", "args": declined, "after": ["build"]},
        {"id": "mark", "tool": "write.call", "args": reply("paid"), "after": ["pay"]},
    ]

    run = await echoing.run_when(await echoing.start_plan(*steps))

    assert [call["status"] for call in run["trajectory"]] == ["done", "failed", "skipped"]
    assert run["status"] == "failed" and "Card declined" in run["error"]


async def test_the_model_sees_the_text_that_says_more_than_the_result(echoing, model):
    replies = [
        reply(SERVICED, structured={"matches": 1}),
        reply("3.10"),
        reply('{\n  "a": 1\n}'),
        reply('{\n  "a": 1\n}', structured={"a": 1}),
        reply("1", "2", structured={"result": [1, 2]}),
        reply("Plain words"),
    ]

    calls, seen = await chat_calls(echoing, model, *[("read.call", one) for one in replies])

    assert [(call["result"], call["text"], shown) for call, shown in zip(calls, seen, strict=True)] == [
        ({"matches": 1}, SERVICED, f'{SERVICED}\n{{"matches": 1}}'),
        (3.1, "3.10", "3.10"),
        ({"a": 1}, '{\n  "a": 1\n}', '{"a": 1}'),
        ({"a": 1}, None, '{"a": 1}'),
        ({"result": [1, 2]}, None, '{"result": [1, 2]}'),
        ("Plain words", None, "Plain words"),
    ]


@sqlite_only
async def test_a_long_text_beside_a_result_can_be_read_to_its_end(echoing, model):
    long = reply("word " * 4_000 + "the end", structured={"matches": 1})
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 100_000}]}
    [call], [shown] = await chat_calls(echoing, model, ("read.call", long))
    assert f'id="{call["id"]}.text"' in shown and shown.endswith('{"matches": 1}')

    _, seen = await chat_calls(echoing, model, ("results.query", {"id": f"{call['id']}.text", "start": -7}))
    assert "the end" in seen[-1]
