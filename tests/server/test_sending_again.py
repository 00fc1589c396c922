"""What a client sends when its connection dropped, or when the person typed past an approval."""

import asyncio
import threading

from tests.support.client import agui_input, eventually
from tests.support.scripted_model import Turn
from willdo.store import topics

ORDER = Turn(calls=[("shop.order", {})])
ASKED = [{"id": "asked", "role": "user", "content": "Order tea"}]


def allowed_orders(willdo):
    willdo.configure({"tools.allow": ["shop.*"]})
    return willdo.add_tool("shop.order")


def approving(paused):
    return [{"interruptId": paused.interrupts[0]["id"], "status": "resolved", "payload": {"approved": True}}]


async def send_and_drop(willdo, body):
    async with willdo.connect() as http, http.stream("POST", "/agui", json=body) as response:
        assert response.is_success
    await eventually(lambda: not willdo.app.db.bus.has_listeners(topics.person("owner")))


def last_words(stream):
    return stream.of("MESSAGES_SNAPSHOT")[0]["messages"][-1]["content"]


def roles(request):
    return [message["role"] for message in request["messages"][1:]]


async def test_a_client_that_dropped_and_sends_again_gets_the_answer_that_it_missed(willdo, model):
    orders, has_left = allowed_orders(willdo), threading.Event()
    model.say(ORDER, Turn("Ordered.", hold=has_left))
    await send_and_drop(willdo, agui_input(messages=ASKED))
    has_left.set()
    await eventually(willdo.inbox)

    again = await willdo.chat(messages=ASKED)

    assert (last_words(again), again.types[-1], len(orders)) == ("Ordered.", "RUN_FINISHED", 1)


async def test_plain_words_are_answered_anew_only_under_a_new_run_id(willdo, model):
    model.say("First.", "Second.")
    await willdo.chat(messages=ASKED, runId="one")

    assert last_words(await willdo.chat(messages=ASKED, runId="one")) == "First."
    assert (await willdo.chat(messages=ASKED, runId="two")).text == "Second."


async def test_each_new_try_sees_the_call_that_was_made_and_no_earlier_answer(willdo, model):
    orders = allowed_orders(willdo)
    model.say(ORDER, Turn("No.", status=403), "Ordered.", "It is on its way.")
    assert (await willdo.chat(messages=ASKED)).types[-1] == "RUN_ERROR"

    for answer in ("Ordered.", "It is on its way."):
        assert (await willdo.chat(messages=ASKED)).text == answer
        assert (roles(model.requests[-1]), len(orders)) == (["user", "assistant", "tool"], 1)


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
    await send_and_drop(willdo, agui_input("When will it come?", resume=approving(paused)))

    has_left.set()

    async def both_are_told():
        told = " ".join(notice["text"] for notice in await willdo.inbox())
        return "Ordered." in told and "Tomorrow." in told

    assert await eventually(both_are_told)
