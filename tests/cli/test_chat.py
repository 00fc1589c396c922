import re

import pytest

from tests.support.client import eventually
from tests.support.scripted_model import Turn

HOSTILE = (
    "[bold]a[/bold] \x1b]0;title\x07 \x1b[2J \x9b31m &#27;[5m &#x202e; <b>tag</b> [here](http://a.example)"
)


def said(request):
    return [re.sub(r"^\[It is .*\]\n", "", message["content"] or "") for message in request["messages"][1:]]


async def test_a_reply_goes_to_standard_output_and_tool_calls_do_not(cli, model):
    model.say(Turn(calls=[("clock.now", {"zone": "UTC"})]), "It is **late**.")
    ran = await cli("what time is it?")
    assert ran.out == "It is **late**.\n"
    assert 'clock.now(zone="UTC") → ' in ran.err


async def test_a_turn_as_json_is_its_run(cli, model):
    model.say("Hello.")
    run = (await cli("say hello", "--json")).json
    assert (run["status"], run["answer"], run["usage"]["model_calls"]) == ("done", "Hello.", 1)


async def test_a_thread_goes_on_only_when_asked(cli, model):
    assert "no thread" in (await cli("ask", "-c", "hi", status=1)).err
    model.say("A.", "B.", "C.", "D.")
    await cli("ask", "first")
    await cli("ask", "--continue", "second")
    await cli("ask", "other")
    (thread,) = (await cli("threads", "first", "--json")).json["items"]
    await cli("ask", "--thread", thread["id"][:6], "third")
    assert [len(said(request)) for request in model.requests] == [1, 3, 1, 5]


async def test_a_dash_stands_for_standard_input(cli, model):
    model.say("Fine.", "Fine.")
    await cli("ask", "Review:", "-", stdin="a diff")
    await cli("ask", stdin="only this")
    assert said(model.requests[0])[0].split() == ["Review:", "a", "diff"]
    assert said(model.requests[1]) == ["only this"]
    await cli("ask", " ", status=2)


async def test_a_failing_model_is_exit_status_1(cli, model):
    model.say(Turn("No such model.", status=400))
    ran = await cli("say hello", status=1)
    assert ran.out == "" and "No such model." in ran.err


async def test_with_no_terminal_an_approval_waits_and_says_how_to_answer(cli, willdo, model):
    made = willdo.add_tool("shop.buy")
    model.say(Turn("Buying.", calls=[("shop.buy", {"item": "tea"})]), "Bought.")
    ran = await cli("buy tea", status=3)
    question = await willdo.question()
    assert "item: tea" in ran.err and f"willdo questions approve {question['id']}" in ran.err
    assert not made
    assert (await cli("questions", "approve", question["id"], "--follow")).out == "Bought.\n"
    assert made == [{"item": "tea"}]


@pytest.mark.parametrize(
    ("keys", "calls", "told"),
    [
        ("what?\ryes, but cheaper\ry\r", [{"item": "tea"}], "tea"),
        ("n too dear\r", [], "too dear"),
    ],
)
async def test_an_approval_is_asked_in_the_terminal(cli, willdo, model, keys, calls, told):
    made = willdo.add_tool("shop.buy")
    model.say(Turn("Let me see.", calls=[("shop.buy", {"item": "tea"})]), "That is all.")
    async with cli.terminal("buy tea") as terminal:
        await terminal.sees("[n] deny")
        terminal.types(keys)
        await terminal.sees("That is all.")
        assert await terminal.status() == (0 if calls else 1)
        assert terminal.text.count("[n] deny") == keys.count("\r")
        assert "Let me see." not in terminal.text.rpartition("[n] deny")[2]
    assert made == calls
    assert told in said(model.requests[1])[-1]
    assert all(notice["read"] for notice in await willdo.inbox())


async def test_a_refused_edit_is_asked_again(cli, willdo, model):
    made = willdo.add_tool("shop.buy", parameters={"type": "object", "required": ["item"]})
    model.say(Turn(calls=[("shop.buy", {"item": "tea"})]), "Bought.")
    async with cli.terminal("buy tea") as terminal:
        for edit in ("{oops", "{}", '{"item": "coffee"}'):
            await terminal.sees("[n] deny")
            terminal.types("e\r")
            await terminal.sees('{"item": "tea"}')
            terminal.types(f"\x15{edit}\r")
        assert await terminal.status() == 0
    assert made == [{"item": "coffee"}]


async def test_always_is_not_asked_again(cli, willdo, model):
    made = willdo.add_tool("shop.buy")
    model.say(Turn(calls=[("shop.buy", {"n": 1})]), Turn(calls=[("shop.buy", {"n": 2})]), "Bought.")
    async with cli.terminal("buy two") as terminal:
        await terminal.sees("[a] always")
        terminal.types("a\r")
        assert await terminal.status() == 0
    assert made == [{"n": 1}, {"n": 2}]


async def test_a_chat_streams_is_interrupted_goes_on_and_keeps_its_history(cli, willdo, model):
    model.say(Turn("Once upon a ", hang=True), "Short **one**.", "Again.")
    async with cli.terminal("chat") as terminal:
        await terminal.sees(">")
        terminal.types("tell a story\r")
        await terminal.sees("Once upon")
        terminal.types("\x03")
        await terminal.sees("Cancelled.")
        await eventually(lambda: model.hangups)
        await terminal.sees(">")
        terminal.types("shorter\r")
        await terminal.sees("Short one.")
        await terminal.sees(">")
        terminal.types("\x04")
        assert await terminal.status() == 0
    async with cli.terminal("chat", "--continue") as terminal:
        await terminal.sees("Short **one**.")
        await terminal.sees(">")
        terminal.types("\x1b[A")
        await terminal.sees("shorter")
        terminal.types("\r")
        await terminal.sees("Again.")
    assert said(model.requests[-1])[-2:] == ["Short **one**.", "shorter"]
    assert not (willdo.home.folder / "chat-history").exists()


async def test_an_idle_chat_hears_of_a_jobs_question_and_its_outcome(cli, willdo, model):
    model.say(Turn(calls=[("ask_user", {"question": "Which?", "options": ["red", "blue"]})]), "Painted.")
    async with cli.terminal("chat") as terminal:
        await terminal.sees(">")
        await willdo.start_job("Paint the shed")
        await terminal.sees("Which? (/answer)")
        terminal.types("/answer\r")
        await terminal.sees("Your answer:")
        terminal.types("2\r")
        await terminal.sees("Painted.")
    assert "blue" in said(model.requests[1])[-1]


async def test_a_model_and_a_tool_cannot_steer_the_terminal(cli, willdo, model):
    willdo.add_tool("shop.buy")
    model.say(Turn(HOSTILE, calls=[("shop.buy", {HOSTILE: HOSTILE})]), HOSTILE)
    async with cli.terminal("buy tea") as terminal:
        await terminal.sees("[n] deny")
        terminal.types("y\r")
        assert await terminal.status() == 0
        assert all(text in terminal.text for text in ("[bold]a[/bold]", "<b>tag</b>", "http://a.example"))
        printed = terminal.raw.decode()
    for args in (["runs", "show", "last"], ["runs", "show", "last", "--json"]):
        async with cli.terminal(*args) as terminal:
            assert await terminal.status() == 0
            printed += terminal.raw.decode()
    assert not [code for code in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\x1b[5m", "\u202e") if code in printed]
