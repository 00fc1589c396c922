"""What AG-UI 1.0 asks of a producer, beyond the order of its events."""

import asyncio

from tests.support.client import agui_input, eventually
from tests.support.scripted_model import Turn
from willdo.core.calls import NewQuestion, QuestionKind
from willdo.tools.tool import Effect

ORDER = Turn(calls=[("shop.order", {})])
PICKER = [{"name": "pick", "description": "Ask for a colour."}]


def resolving(interrupts, payload):
    return [{"interruptId": one["id"], "status": "resolved", "payload": payload} for one in interrupts]


def ids(stream, kind):
    return [event["toolCallId"] for event in stream.of(f"TOOL_CALL_{kind}")]


async def test_a_run_declares_its_version_and_names_the_calls_left_to_the_client(willdo, model):
    model.say(Turn(calls=[("clock.now", {}), ("pick", {})]), "A pity.")
    stream = await willdo.chat("Paint it", tools=PICKER, protocolVersion="1.7")
    _, picking = ids(stream, "START")
    assert stream[0]["protocolVersion"] == "1.0"
    assert stream[-1]["outcome"] == {"type": "success", "pendingToolCallIds": [picking]}

    failed = {"id": "t", "role": "tool", "toolCallId": picking, "content": "te", "error": "It was closed."}
    await willdo.chat(messages=[failed], tools=PICKER)
    assert model.requests[-1]["messages"][-1]["content"] == "Error: It was closed.\nte"


async def test_a_stopped_turn_answers_its_own_calls_and_never_the_clients(willdo, model):
    started = willdo.add_tool("slow.read", lambda *_: asyncio.Event().wait(), effect=Effect.READ_ONLY)
    model.say(Turn(calls=[("slow.read", {}), ("pick", {})]))
    turn = asyncio.create_task(willdo.chat("Read", tools=PICKER))
    await eventually(lambda: started)
    await willdo.post(f"/api/runs/{(await willdo.get('/api/threads/thread'))['active_run_id']}/cancel")
    assert ids(await turn, "RESULT") == ids(await turn, "START")[:1]


async def test_roles_and_parts_of_another_version_are_left_out_and_malformed_ones_refused(willdo, model):
    model.say("Hello.")
    parts = [{"type": "text", "text": "hi"}, {"type": "hologram", "depth": 3}]
    said = [{"id": "n", "role": "narrator"}, {"id": "u", "role": "user", "content": parts}]
    assert (await willdo.chat(messages=said)).text == "Hello."
    [asked] = model.requests[0]["messages"][1:]
    assert (asked["role"], asked["content"].splitlines()[1:]) == ("user", ["hi"])
    for bad in (7, [7], [{"id": "u", "role": ["user"]}], [said[1] | {"content": [{"type": "text"}]}]):
        assert (await willdo.request("POST", "/agui", agui_input(messages=bad))).status_code == 422


async def test_no_run_ends_as_a_success_while_its_thread_waits_and_each_resumed_turn_is_streamed(
    willdo, model
):
    willdo.add_tool("shop.order")
    model.say(ORDER, "Hello.", Turn(calls=[("shop.order", {"more": 1})]))
    first = await willdo.chat("Order tea")
    assert (await willdo.chat("Hello?")).interrupts == (await willdo.chat()).interrupts == first.interrupts

    second = await willdo.chat("And more")
    asked = [*ids(first, "START"), *ids(second, "START")]
    assert [one["toolCallId"] for one in second.interrupts] == asked
    model.say("Done.", "Done.")
    known = (await willdo.chat()).of("MESSAGES_SNAPSHOT")[0]["messages"]
    both = await willdo.chat(messages=known, resume=resolving(second.interrupts, True))
    assert (ids(both, "RESULT"), both.text, "outcome" in both[-1]) == (asked, "Done.Done.", False)


async def test_a_resume_that_is_not_of_this_thread_or_makes_no_sense_runs_nothing(willdo, model):
    orders = willdo.add_tool("shop.order")
    model.say(ORDER, "Hello.")
    paused = await willdo.chat("Order tea")
    assert (await willdo.chat("hi", "other", resume=resolving(paused.interrupts, True))).text == "Hello."
    for payload in (0, [], "", None, {"approved": "yes"}):
        body = agui_input(resume=resolving(paused.interrupts, payload))
        assert (await willdo.request("POST", "/agui", body)).status_code == 422
    assert (orders, len(await willdo.questions())) == ([], 1)


async def test_a_form_may_have_a_field_called_approved(willdo, model):
    form = {"type": "object", "properties": {"approved": {"type": "boolean"}, "by": {"type": "string"}}}
    ask, given = NewQuestion(kind=QuestionKind.ELICITATION, text="Was it?", form=form), []

    async def review(args, context):
        given.append((await context.caller.ask_and_hold(context.key, ask)).args)

    willdo.add_tool("shop.review", review, effect=Effect.READ_ONLY)
    model.say(Turn(calls=[("shop.review", {})]), "Noted.")
    values = {"approved": False, "by": "Ada"}
    await willdo.chat(resume=resolving((await willdo.chat("Review")).interrupts, values))
    assert given == [values]
