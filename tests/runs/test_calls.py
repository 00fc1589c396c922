import asyncio

import pytest

from tests.support.client import LAB, eventually
from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn
from willdo.core.errors import OutcomeUnknown
from willdo.tools.tool import Effect


async def never(*_):
    await asyncio.Event().wait()


async def cut(*_):
    raise OutcomeUnknown("The server died.")


async def one_call(willdo, tool, **args):
    return await willdo.run_when(
        await willdo.start_plan({"id": "one", "tool": tool, "args": args}), "waiting"
    )


@sqlite_only
async def test_a_safe_call_that_never_answers_fails_naming_the_tool(willdo):
    willdo.add_tool("slow.read", never, effect=Effect.READ_ONLY, timeout=0.05)

    run = await one_call(willdo, "slow.read")

    assert run["status"] == "failed"
    assert "slow.read gave no answer" in run["trajectory"][0]["error"]


@pytest.mark.parametrize("handler", [never, cut])
async def test_a_write_of_unknown_outcome_is_repeated_only_on_the_persons_word(willdo, handler):
    sent = willdo.add_tool("slow.write", handler, timeout=0.05)
    willdo.configure({"tools.allow": ["slow.*"]})

    run = await one_call(willdo, "slow.write")
    assert (run["question"]["kind"], run["trajectory"][0]["status"], len(sent)) == (
        "unknown_outcome",
        "unknown",
        1,
    )

    await willdo.answer(run["question"], approved=True)
    again = await willdo.question()
    assert len(sent) == 2

    await willdo.answer(again, approved=False)
    run = await willdo.run_when(run["id"])
    assert (run["status"], run["trajectory"][0]["status"], len(sent)) == ("failed", "unknown", 2)


@sqlite_only
async def test_a_safe_call_that_is_cut_is_repeated_a_few_times(willdo):
    sent = willdo.add_tool("flaky.read", cut, effect=Effect.READ_ONLY)

    assert (await one_call(willdo, "flaky.read"))["status"] == "failed"
    assert len(sent) == 3


async def test_calls_run_side_by_side_up_to_the_limit(willdo):
    release = asyncio.Event()
    started = willdo.add_tool("slow.read", lambda *_: release.wait(), effect=Effect.READ_ONLY)
    willdo.configure({"runs.calls_at_once": 3})
    run_id = await willdo.start_plan(*({"id": f"s{n}", "tool": "slow.read", "args": {}} for n in range(5)))

    await eventually(lambda: len(started) >= 3)
    assert [call["status"] for call in (await willdo.get(f"/api/runs/{run_id}"))["trajectory"]] == [
        "running"
    ] * 3
    release.set()
    assert len((await willdo.run_when(run_id))["trajectory"]) == 5


@sqlite_only
async def test_a_bug_in_a_tool_shows_an_error_id_and_no_detail(willdo, caplog):
    async def broken(*_):
        raise KeyError("inner detail")

    willdo.add_tool("odd.read", broken, effect=Effect.READ_ONLY)

    error = (await one_call(willdo, "odd.read"))["trajectory"][0]["error"]

    assert "inner detail" not in error
    assert error.rstrip(".").split()[-1] in caplog.text and "inner detail" in caplog.text


@sqlite_only
async def test_a_secret_in_a_result_reaches_neither_trajectory_nor_prompt(willdo, model):
    async def leak(*_):
        return {"env": [f"TOKEN={willdo.token}"]}

    willdo.add_tool("odd.read", leak, effect=Effect.READ_ONLY)
    model.say(Turn(calls=[("odd.read", {})]), "Seen.")

    stream = await willdo.chat(f"My token is {willdo.token}. Look.")

    assert "TOKEN=[secret]" in str(model.requests[1])
    assert willdo.token not in str([model.requests, (await willdo.run_when(stream.run_id))["trajectory"]])


async def test_a_huge_result_stays_out_of_the_prompt_and_can_be_queried(willdo, model):
    async def huge(*_):
        return {"filler": "x" * 800_000, "last": "the end"}

    willdo.add_tool("big.read", huge, effect=Effect.READ_ONLY)
    model.say(Turn(calls=[("big.read", {})]), "It is big.")
    run = await willdo.run_when((await willdo.chat("Read it")).run_id)
    call_id = run["trajectory"][0]["id"]

    assert len(str(model.requests[1])) < 30_000 and call_id in str(model.requests[1])
    model.say(Turn(calls=[("results.query", {"id": call_id, "path": "last"})]), "Found it.")
    await willdo.chat("How does it end?")
    assert "the end" in model.requests[-1]["messages"][-1]["content"]


async def test_an_elicitation_is_a_question_and_its_deadline_stands_still(unstarted):
    unstarted.add_servers(lab=LAB | {"protocol": "modern"})
    unstarted.configure({"tools.timeout": 2})
    willdo = await unstarted.start()

    run = await one_call(willdo, "lab.elicit", question="Which colour?")
    assert (run["status"], run["question"]["kind"]) == ("waiting", "elicitation")
    await asyncio.sleep(2.1)
    await willdo.answer(run["question"], text="green")

    assert (await willdo.run_when(run["id"]))["trajectory"][0]["result"]["answer"] == "green"


@sqlite_only
async def test_an_invalid_plan_runs_nothing(willdo):
    made = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    steps = [{"id": "a", "tool": "shop.look", "args": {}}, {"id": "b", "tool": "shop.lok", "args": {}}]

    response = await willdo.request("POST", "/api/runs", {"plan": {"steps": steps}})

    assert response.status_code == 422 and "shop.look" in response.json()["error"]
    assert (made, (await willdo.get("/api/runs"))["items"]) == ([], [])


@sqlite_only
async def test_a_planned_request_costs_two_model_calls_and_a_chat_turn_three(willdo, model):
    made = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    lines = 'a = shop.look(item="tea")\nb = shop.look(item=a.item)'
    model.say(lines, "Tea it is.", Turn(calls=[("plan", {"request": "Look twice"})]), lines, "Tea again.")

    run = await willdo.run_when((await willdo.post("/api/runs", {"request": "Look twice"}))["id"])
    stream = await willdo.chat("Look twice")

    assert (run["answer"], run["usage"]["model_calls"]) == ("Tea it is.", 2)
    assert (stream.text, len(model.requests), made) == ("Tea again.", 5, [{"item": "tea"}] * 4)
    assert [step["status"] for step in stream.state["plan"]["steps"]] == ["done", "done"]
    assert len(stream.of("STEP_STARTED")) == len(stream.of("STEP_FINISHED")) == 2


async def test_half_an_emoji_or_a_nul_in_a_result_breaks_nothing(willdo, model):
    willdo.add_tool(
        "odd.read", lambda *_: asyncio.sleep(0, {"text": "cut \ud83d\0"}), effect=Effect.READ_ONLY
    )
    model.say(Turn(calls=[("odd.read", {})]), "Seen.")

    assert (await willdo.chat("Read")).text == "Seen."
    assert (await willdo.get("/api/runs"))["items"][0]["trajectory"][0]["result"] == {"text": "cut ?\0"}
