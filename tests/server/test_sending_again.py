"""What a client sends when its connection dropped, or when the person typed past an approval."""

import asyncio

from tests.support.client import agui_input, eventually
from tests.support.scripted_model import Turn

ORDER = Turn(calls=[("shop.order", {})])
ASKED = [{"id": "asked", "role": "user", "content": "Order tea"}]


def allowed_orders(willdo):
    willdo.configure({"tools.allow": ["shop.*"]})
    return willdo.add_tool("shop.order")


def approving(paused):
    return [{"interruptId": paused.interrupts[0]["id"], "status": "resolved", "payload": {"approved": True}}]


def last_words(stream):
    return stream.of("MESSAGES_SNAPSHOT")[0]["messages"][-1]["content"]


def roles(request):
    return [message["role"] for message in request["messages"][1:]]


async def test_a_message_whose_turn_made_a_call_is_not_answered_again(willdo, model):
    orders = allowed_orders(willdo)
    model.say(ORDER, "Ordered.", "You are welcome.")
    await willdo.chat(messages=ASKED)
    await willdo.chat("Thanks")

    again = await willdo.chat(messages=ASKED)

    assert (last_words(again), again.types[-1]) == ("You are welcome.", "RUN_FINISHED")
    assert (len(orders), len(model.requests)) == (1, 3)


async def test_plain_words_are_answered_anew_only_under_a_new_run_id(willdo, model):
    model.say("First.", "Second.")
    await willdo.chat(messages=ASKED, runId="one")

    assert last_words(await willdo.chat(messages=ASKED, runId="one")) == "First."
    assert (await willdo.chat(messages=ASKED, runId="two")).text == "Second."


async def test_a_try_after_a_failure_sees_the_call_that_was_made(willdo, model):
    orders = allowed_orders(willdo)
    model.say(ORDER, Turn("No.", status=403), "Ordered.")
    assert (await willdo.chat(messages=ASKED)).types[-1] == "RUN_ERROR"

    assert (await willdo.chat(messages=ASKED)).text == "Ordered."
    assert roles(model.requests[-1]) == ["user", "assistant", "tool"]
    assert (last_words(await willdo.chat(messages=ASKED)), len(orders)) == ("Ordered.", 1)


async def test_a_resume_with_a_new_message_streams_both_turns_in_order(willdo, model):
    orders = willdo.add_tool("shop.order")
    model.say(ORDER, "Ordered.", "Tomorrow.")
    paused = await willdo.chat("Order tea")

    stream = await willdo.chat("When will it come?", resume=approving(paused))

    assert (stream.text, len(stream.of("TOOL_CALL_RESULT")), len(orders)) == ("Ordered.Tomorrow.", 1, 1)
    assert (stream.types.count("RUN_FINISHED"), stream.types[-1]) == (1, "RUN_FINISHED")
    assert roles(model.requests[-1]) == ["user", "assistant", "tool", "assistant", "user"]


async def test_the_resumed_turns_failure_or_next_question_is_not_lost_to_the_new_turn(willdo, model):
    willdo.add_tool("shop.order")
    model.say(ORDER, Turn(calls=[("shop.order", {"more": 1})]), "Soon.", Turn("No.", status=403), "Hello.")
    paused = await willdo.chat("Order tea")

    paused = await willdo.chat("When?", resume=approving(paused))
    stream = await willdo.chat("Hello?", resume=approving(paused))

    [failed] = (await willdo.get("/api/runs", status="failed"))["items"]
    assert (paused.text, stream.text) == ("Soon.", f"{failed['error']}Hello.")


async def test_both_outcomes_reach_the_inbox_of_a_client_that_drops(willdo, model):
    has_left = asyncio.Event()
    willdo.add_tool("shop.order", lambda *_: has_left.wait())
    model.say(ORDER, "Ordered.", "Tomorrow.")
    paused = await willdo.chat("Order tea")
    body = agui_input("When will it come?", resume=approving(paused))
    async with willdo.connect() as http, http.stream("POST", "/agui", json=body) as response:
        assert response.is_success
    await eventually(lambda: not willdo.app.db.bus.has_listeners(f"watchers:{paused.run_id}"))

    has_left.set()

    async def both_are_told():
        told = " ".join(notice["text"] for notice in await willdo.inbox())
        return "Ordered." in told and "Tomorrow." in told

    assert await eventually(both_are_told)
