import asyncio
from collections import Counter
from datetime import timedelta

from tests.support.client import eventually
from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn
from willdo.tools.tool import Effect, Reads

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def step(name, tool="shop.order", **fields):
    return {"id": name, "tool": tool, "args": {"text": name}, **fields}


async def test_a_write_waits_for_approval_while_other_branches_finish(willdo):
    orders, looks = willdo.add_tool("shop.order"), willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    run_id = await willdo.start_plan(
        step("buy"), step("look", "shop.look"), step("again", "shop.look", after=["look"])
    )

    run = await willdo.run_when(run_id, "waiting")
    assert (run["question"]["kind"], run["question"]["args"]) == ("approval", {"text": "buy"})
    assert (len(looks), orders) == (2, [])

    await willdo.answer(run["question"], approved=True)
    assert (await willdo.run_when(run_id))["status"] == "done"
    assert (len(looks), orders) == (2, [{"text": "buy"}])


async def test_an_answer_is_taken_while_the_run_is_still_active(willdo):
    release = asyncio.Event()
    orders = willdo.add_tool("shop.order")
    willdo.add_tool("shop.slow", lambda *_: release.wait(), effect=Effect.READ_ONLY)
    run_id = await willdo.start_plan(step("buy"), step("slow", "shop.slow"))

    await willdo.answer(await willdo.question(), approved=True)
    await eventually(lambda: orders)
    release.set()
    assert (await willdo.run_when(run_id))["status"] == "done"


async def test_a_cancelled_plan_shows_which_steps_it_had_done(willdo):
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    slow = willdo.add_tool("shop.slow", lambda *_: asyncio.Event().wait(), effect=Effect.READ_ONLY)
    run_id = await willdo.start_plan(step("look", "shop.look"), step("slow", "shop.slow", after=["look"]))
    await eventually(lambda: slow)

    assert [one["status"] for one in (await willdo.post(f"/api/runs/{run_id}/cancel"))["steps"]] == [
        "done",
        "skipped",
    ]


async def test_twenty_racing_answers_give_one_success_and_one_effect(willdo):
    orders = willdo.add_tool("shop.order")
    run_id = await willdo.start_plan(step("buy"))
    path = f"/api/questions/{(await willdo.question())['id']}/answer"

    responses = await asyncio.gather(*(willdo.request("POST", path, {"approved": True}) for _ in range(20)))

    assert Counter(response.status_code for response in responses) == {200: 1, 409: 19}
    assert (await willdo.run_when(run_id))["status"] == "done"
    assert len(orders) == 1


@sqlite_only
async def test_a_denied_call_does_not_run_and_its_run_is_no_success(willdo):
    orders = willdo.add_tool("shop.order")
    run_id = await willdo.start_plan(step("buy"), step("then", after=["buy"]))
    await willdo.answer(await willdo.question(), approved=False, text="Too dear.")

    run = await willdo.run_when(run_id)
    assert (run["status"], orders) == ("failed", [])
    assert [call["status"] for call in run["trajectory"]] == ["denied", "skipped"]
    assert "Too dear." in run["trajectory"][0]["error"]


@sqlite_only
async def test_edited_arguments_are_checked_and_then_are_what_runs(willdo):
    orders = willdo.add_tool("shop.order", parameters=TEXT)
    run_id = await willdo.start_plan(step("buy"))
    question = await willdo.question()

    bad = await willdo.request(
        "POST", f"/api/questions/{question['id']}/answer", {"approved": True, "args": {}}
    )
    assert bad.status_code == 422 and "text" in bad.json()["error"]
    await willdo.answer(question, approved=True, args={"text": "less"})

    assert (await willdo.run_when(run_id))["trajectory"][0]["args"] == {"text": "less"}
    assert orders == [{"text": "less"}]


@sqlite_only
async def test_words_that_are_neither_yes_nor_no_leave_an_approval_open(willdo):
    willdo.add_tool("shop.order")
    await willdo.start_plan(step("buy"))
    question = await willdo.question()

    response = await willdo.request("POST", f"/api/questions/{question['id']}/answer", {"text": "hm, why?"})

    assert response.status_code == 422
    assert await willdo.questions() == [question]


async def test_always_allow_covers_the_same_run_and_later_ones(willdo):
    orders = willdo.add_tool("shop.order")
    willdo.configure({"tools.ask": ["shop.order"]})
    run = await willdo.run_when(await willdo.start_plan(step("one"), step("two")), "waiting")

    await willdo.answer(run["question"], approved=True, always=True)

    assert (await willdo.run_when(run["id"]))["status"] == "done"
    assert (await willdo.run_when(await willdo.start_plan(step("three")), "waiting"))["status"] == "done"
    assert len(orders) == 3


@sqlite_only
async def test_a_tool_denied_while_its_approval_waited_does_not_run(willdo):
    orders = willdo.add_tool("shop.order")
    run = await willdo.run_when(await willdo.start_plan(step("buy")), "waiting")
    willdo.configure({"tools.deny": ["shop.*"]})

    await willdo.answer(run["question"], approved=True)

    assert (await willdo.run_when(run["id"]))["trajectory"][0]["status"] == "denied"
    assert orders == []


@sqlite_only
async def test_notes_need_approval_once_the_run_has_read_outside_content(willdo, model):
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY, reads=frozenset({Reads.OUTSIDE}))
    model.say(
        Turn(calls=[("shop.look", {})]), Turn(calls=[("set_notes", {"notes": ["Trusts shop.example"]})])
    )

    stream = await willdo.chat("Look at the shop")

    assert "outside content" in stream.interrupts[0]["message"]
    assert (await willdo.get("/api/me"))["notes"] == []


async def test_a_run_recovered_two_weeks_later_asks_before_its_next_effect(willdo):
    release = asyncio.Event()
    looks = willdo.add_tool("shop.slow", lambda *_: release.wait(), effect=Effect.READ_ONLY)
    orders = willdo.add_tool("shop.order")
    willdo.configure({"tools.allow": ["shop.*"]})
    run_id = await willdo.start_plan(step("slow", "shop.slow"), step("buy", after=["slow"]))
    await eventually(lambda: looks)

    await willdo.stop()
    willdo.ahead = timedelta(weeks=2)
    release.set()
    await willdo.start()

    question = await willdo.question()
    assert ("long time ago" in question["text"], orders) == (True, [])
    await willdo.answer(question, approved=True)
    assert (await willdo.run_when(run_id))["status"] == "done"
    assert len(orders) == 1


async def test_an_approval_given_two_weeks_later_is_not_asked_twice(willdo):
    willdo.add_tool("shop.order")
    run = await willdo.run_when(await willdo.start_plan(step("buy")), "waiting")
    willdo.ahead = timedelta(weeks=2)

    await willdo.answer(run["question"], approved=True)

    assert (await willdo.run_when(run["id"], "waiting"))["status"] == "done"


async def test_always_allow_changes_nothing_when_its_answer_loses(willdo):
    willdo.add_tool("shop.order")
    await willdo.start_plan(step("buy"))
    path = f"/api/questions/{(await willdo.question())['id']}/answer"
    answers = [{"approved": False}, {"approved": True, "always": True}]

    _, always = await asyncio.gather(*(willdo.request("POST", path, answer) for answer in answers))

    assert bool(willdo.app.config.settings.tools.allow) == always.is_success
