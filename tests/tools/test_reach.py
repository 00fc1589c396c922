"""Every tool can be reached, from chat, a job or a scheduled task, whatever the window."""

import json

import pytest

from tests.support.scripted_model import Turn
from tests.tools.bench import bare_server
from willdo.tools.tool import Effect

MAIL = {"mail.address": "ann@example.org", "mail.smtp_host": "localhost", "mail.imap_host": "localhost"}
SMALL = {"model.window": 8_192}
FIND_TIDES = Turn(calls=[("find_tools", {"query": "tides"})])


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


@pytest.fixture
def small(willdo):
    willdo.configure(SMALL)
    willdo.add_tool("sea.tides", effect=Effect.READ_ONLY)
    return willdo


async def test_a_large_window_gets_every_tool_and_no_search_for_more(willdo, model):
    willdo.configure({"model.window": 200_000, **MAIL})
    model.script = lambda body: "Fine."
    for said in "move it to 7:30", "did they write back?", "Was gibt es Neues?":
        await willdo.chat(said, thread=said)

    first, *later = map(offered, model.requests)
    assert {"change_schedule", "search_email", "web__fetch", "memory__forget"} <= set(first)
    assert "find_tools" not in first and later == [first, first]


async def test_more_tools_than_an_endpoint_takes_are_reached_by_search(willdo, model):
    willdo.configure({"model.window": 200_000})
    for number in range(130):
        willdo.add_tool(f"shop.sell{number}")
    willdo.add_tool("sea.tides")
    model.say(FIND_TIDES, "At noon.")
    await willdo.chat("Wann ist Flut?")

    before, after = map(offered, model.requests)
    assert "find_tools" in before and after == [*before, "sea__tides"] and len(after) <= 120


async def test_hi_stays_small_on_a_small_window_however_many_tools_there_are(small, model):
    for number in range(10):
        small.add_tool(f"shop.sell{number}")
    model.say("Hello.")
    await small.chat("hi")

    assert "find_tools" in offered(model.requests[0]) and len(json.dumps(model.requests[0])) <= 5_000


async def test_what_was_found_is_offered_in_the_next_round_and_in_the_next_turn(small, model):
    model.say(FIND_TIDES, "Which port?", "At noon.")
    await small.chat("Wann ist Flut?")
    await small.restart()
    await small.chat("Kiel")

    assert ["sea__tides" in offered(request) for request in model.requests] == [False, True, True]


async def test_a_job_keeps_what_it_found_through_a_wait_and_a_restart(small, model):
    model.say(FIND_TIDES, Turn(calls=[("ask_user", {"question": "Which port?"})]), "At noon.")
    job = await small.run_when(await small.start_job("Wann ist Flut?"), "waiting")
    await small.restart()
    await small.answer(job["question"], text="Kiel")

    assert (await small.run_when(job["id"]))["status"] == "done"
    first, second, third = map(offered, model.requests)
    assert "sea__tides" not in first and second == third == [*first, "sea__tides"]


async def test_a_scheduled_task_can_search_but_finds_no_tool_that_it_may_not_use(small, model):
    model.say(Turn(calls=[("find_tools", {"query": "tides, or cancel a schedule"})]), "At noon.")
    made = await small.post(
        "/api/schedules", {"instruction": "Wann ist Flut?", "kind": "task", "rule": "daily at 9"}
    )
    firing = await small.post(f"/api/schedules/{made['id']}/run")
    await small.run_when(firing["run_id"])

    before, after = map(offered, model.requests)
    assert after == [*before, "sea__tides"]


async def test_found_tools_take_the_place_of_unused_ones_when_room_is_short(small, model):
    subjects = ["apples", "boats", "clocks", "drums", "eggs", "ferns"]
    for subject in subjects:
        small.add_tool(f"{subject}.count", parameters={"type": "object", "description": "x " * 700})
    model.say(*(Turn(calls=[("find_tools", {"query": subject})]) for subject in subjects), "Done.")
    await small.chat("hi")

    for subject, request in zip(subjects, model.requests[1:], strict=True):
        assert f"{subject}__count" in offered(request) and "find_tools" in offered(request)
    assert "apples__count" not in offered(model.requests[-1])


async def test_a_search_that_finds_nothing_says_what_there_is(small, model):
    model.say(Turn(calls=[("find_tools", {"query": "Gezeiten"})]), "No.")
    await small.chat("Wann ist Flut?")

    result = json.loads(model.requests[1]["messages"][-1]["content"])
    assert result["tools"] == [] and "Nothing matches" in result["note"] and "sea" in result["note"]


@pytest.mark.parametrize("window", [4_096, 8_192])
@pytest.mark.parametrize("follow_up", ["move it to 7:30", "lieber um halb acht"])
async def test_a_reminder_made_with_no_model_can_be_changed_after_a_restart(willdo, model, window, follow_up):
    willdo.configure({"model.window": window})
    await willdo.chat("remind me in 2 hours to stretch")
    assert model.requests == []
    model.say("Fine.", "Fine.")
    await willdo.chat("Thanks")
    await willdo.restart()
    await willdo.chat(follow_up)

    assert "change_schedule" in offered(model.requests[-1])


async def test_tools_that_a_threads_plan_used_stay_in_that_thread_alone(small, model):
    model.say(Turn(calls=[("plan", {"request": "tides"})]), "a = sea.tides()")
    model.script = lambda body: "At noon."
    await small.chat("Wann ist Flut?")
    await small.restart()
    await small.chat("Und morgen?")
    await small.chat("Und morgen?", thread="another")

    assert ["sea__tides" in offered(request) for request in model.requests[-2:]] == [True, False]


async def test_a_threads_requests_keep_their_tools_after_the_subject_has_changed(small, model):
    model.script = lambda body: "Fine."
    for said in "What is on example.com?", "Thanks.", "Why is the sky blue?":
        await small.chat(said)

    first, *later = map(offered, model.requests)
    assert "web__fetch" in first and later == [first, first]


async def test_chat_says_once_in_a_thread_which_server_it_went_without(unstarted, model, tmp_path):
    unstarted.add_servers(slow=bare_server("--after", tmp_path / "go"))
    willdo = await unstarted.start()
    willdo.app.catalogue.chat_waits = 0
    model.script = lambda body: "Fine."

    first, second = await willdo.chat("hi"), await willdo.chat("and now?")

    assert "Fine." in first.text and "The MCP server slow is still connecting." in first.text
    assert second.text == "Fine."
    assert "slow is still connecting" in model.requests[1]["messages"][0]["content"]


async def test_chat_says_nothing_of_a_server_that_connected_in_time_for_its_call(unstarted, model, tmp_path):
    unstarted.add_servers(slow=bare_server("--after", tmp_path / "go"))
    unstarted.configure({"tools.allow": ["slow.*"]})
    willdo = await unstarted.start()
    willdo.app.catalogue.chat_waits = 0

    def script(body):
        (tmp_path / "go").touch()
        return "Fine." if body["messages"][-1]["role"] == "tool" else Turn(calls=[("slow.call", {})])

    model.script = script
    assert (await willdo.chat("hi")).text == "Fine."
    assert "slow is still connecting" in model.requests[0]["messages"][0]["content"]
