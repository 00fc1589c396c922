import asyncio

from tests.support.client import eventually
from tests.support.scripted_model import Turn, chunk
from willdo.tools.tool import Effect

ADA = {"name": "Ada", "tone": "playful", "language": "Portuguese", "interests": ["sailing"]}


def last_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


def noting(*notes):
    return Turn(calls=[("set_notes", {"notes": notes})]), "Noted."


async def test_preferences_reach_the_model_and_keys_of_the_clients_own_survive(client, model):
    model.say(Turn("Olá, Ada!", reasoning="Greet her."))
    turn = await client.say("hi", state={"preferences": ADA, "panel": "open"})

    assert all(word in last_prompt(model) for word in ("Ada", "playful", "Portuguese", "sailing"))
    assert (turn.state["preferences"], turn.state["panel"]) == (ADA, "open")
    assert [(one["role"], one["content"]) for one in turn.messages] == [
        ("user", "hi"),
        ("reasoning", "Greet her."),
        ("assistant", "Olá, Ada!"),
    ]


async def test_notes_are_written_added_to_and_stay_cleared(client, model):
    model.say(*noting("Likes tea", "Has a cat"))
    turn = await client.say("Remember that I like tea and have a cat")
    assert turn.state["notes"] == ["Likes tea", "Has a cat"]

    model.say(*noting("Likes tea", "Has a cat", "Lives in Berlin"))
    turn = await client.say("Also remember that I live in Berlin")
    shown = model.requests[-2]["messages"][0]["content"]
    assert "Likes tea" in shown and "Has a cat" in shown
    assert turn.state["notes"] == ["Likes tea", "Has a cat", "Lives in Berlin"]

    model.say("Nothing.", "Hello.")
    turn = await client.say("What do you know?", state={"notes": []})
    assert turn.state["notes"] == [] and "Likes tea" not in last_prompt(model)

    client.open("another")
    assert (await client.say("hi")).state["notes"] == []


async def test_an_approval_is_resumed_with_edited_arguments(client, model, willdo):
    orders = willdo.add_tool("shop.order")
    model.say(Turn("Ordering.", calls=[("shop.order", {"item": "tea"})]), "Ordered.")
    [interrupt] = (await client.say("shop order tea")).events.interrupts
    assert (interrupt["metadata"]["args"], orders) == ({"item": "tea"}, [])

    payload = {"approved": True, "editedArgs": {"item": "coffee"}}
    turn = await client.run(
        resume=[{"interruptId": interrupt["id"], "status": "resolved", "payload": payload}]
    )

    assert orders == [{"item": "coffee"}]
    assert [one["role"] for one in turn.messages] == ["user", "assistant", "tool", "assistant"]
    assert (turn.messages[1]["content"], turn.messages[3]["content"]) == ("Ordering.", "Ordered.")


async def test_a_plan_is_live_in_the_state(client, model, willdo):
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    model.say(
        Turn(calls=[("plan", {"request": "look twice"})]), "a = shop.look()\nb = shop.look(x=a)", "Seen."
    )
    turn = await client.say("shop look twice")

    assert [(step["id"], step["status"]) for step in turn.state["plan"]["steps"]] == [
        ("a", "done"),
        ("b", "done"),
    ]


async def test_a_front_end_tool_is_left_to_the_client_and_its_result_reaches_the_model(client, model):
    tools = [{"name": "pick_colour", "description": "Ask for a colour.", "parameters": {"type": "object"}}]
    model.say(Turn(calls=[("pick_colour", {})]), "Teal it is.")
    turn = await client.say("Paint it", tools=tools)
    [call] = turn.messages[-1]["toolCalls"]
    assert call["function"]["name"] == "pick_colour"

    turn = await client.run(add={"role": "tool", "toolCallId": call["id"], "content": "teal"}, tools=tools)

    assert model.requests[-1]["messages"][-1]["content"] == "teal"
    assert turn.messages[-1]["content"] == "Teal it is."


async def test_a_cancelled_turn_ends_validly_and_the_thread_goes_on(client, model, willdo):
    model.say(Turn("Once upon a time", hang=True), "Hello.")
    telling = asyncio.create_task(client.say("Tell a story"))
    await eventually(lambda: model.requests)
    [run] = (await willdo.get("/api/runs"))["items"]
    await willdo.post(f"/api/runs/{run['id']}/cancel")

    assert (await telling).events[-1]["outcome"] == {"type": "cancelled"}
    assert (await client.say("hi")).events.text == "Hello."


async def test_a_model_that_fails_in_mid_sentence_ends_the_stream_validly(client, model):
    model.script = lambda request: Turn(raw=[chunk(content="The answer is "), {"error": {"message": "Boom"}}])
    failed = (await client.say("hi")).events[-1]
    assert failed["type"] == "RUN_ERROR" and failed["metadata"]["errorId"]

    model.say("Back again.")
    assert (await client.say("and now?")).events.text == "Back again."


async def test_a_fresh_client_loads_the_thread(client, model):
    model.say(*noting("Likes tea"))
    before = await client.say("Remember that I like tea")

    client.open("thread")
    after = await client.run()

    assert [one["id"] for one in after.messages] == [one["id"] for one in before.messages]
    assert after.state["notes"] == ["Likes tea"]
