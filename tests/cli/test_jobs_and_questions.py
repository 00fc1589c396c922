from tests.support.client import eventually
from tests.support.scripted_model import Turn

ASKS = Turn(calls=[("ask_user", {"question": "Which colour?"})])


async def test_a_job_is_started_listed_answered_and_shown(cli, willdo, model):
    model.say(ASKS, "Painted it blue.")
    job = (await cli("jobs", "start", "Paint", "the", "shed", "--json")).json["id"]
    await willdo.run_when(job, "waiting")
    assert "Which colour?" in (await cli("jobs")).out
    assert "willdo questions answer" in (await cli("jobs", "show", job, "--follow", status=3)).err
    await cli("jobs", "reply", job[:5], "blue")
    assert (await cli("jobs", "show", "last", "--follow")).out == "Painted it blue.\n"
    assert "ask_user" in (await cli("jobs", "show", job)).out
    assert (await cli("jobs", "--active", "--json")).json == {"items": []}


async def test_ctrl_c_leaves_a_watched_job_working_and_cancel_stops_it(cli, willdo, model):
    model.say(Turn(calls=[("clock.now", {})]), Turn(hang=True))
    async with cli.terminal("jobs", "start", "Think", "--follow") as terminal:
        await terminal.sees("✓ clock.now()")
        await eventually(lambda: len(model.requests) == 2)
        terminal.types("\x03")
        assert await terminal.status() == 1
    assert (await cli("jobs", "cancel", "last", "--json")).json["status"] == "cancelled"
    assert "already ended" in (await cli("jobs", "cancel", "last", status=1)).err
    assert "no job zz" in (await cli("jobs", "cancel", "zz", status=1)).err


async def test_a_question_is_answered_once(cli, willdo, model):
    model.say(ASKS, "Done.")
    job = await willdo.start_job("Paint the shed")
    question = await willdo.question()
    assert question["id"] in (await cli("questions")).out
    await cli("questions", "answer", question["id"][:6], "dark", "red")
    assert "already been answered" in (await cli("questions", "answer", question["id"], "x", status=1)).err
    await willdo.run_when(job)
    assert "dark red" in model.requests[1]["messages"][-1]["content"]


async def test_calls_are_edited_and_denied_by_id(cli, willdo):
    made = willdo.add_tool("shop.buy")
    run = await willdo.start_plan(*({"id": one, "tool": "shop.buy", "args": {"item": one}} for one in "ab"))
    ids = {one["args"]["item"]: one["id"] for one in (await willdo.run_when(run, "waiting"))["questions"]}
    await cli("questions", "approve", ids["a"], "--args", "[1]", status=2)
    await cli("questions", "approve", ids["a"], "--args", '{"item": "c"}')
    await cli("questions", "deny", ids["b"], "too", "dear")
    assert "too dear" in (await willdo.run_when(run))["error"]
    assert made == [{"item": "c"}]


async def test_a_question_answered_elsewhere_lets_the_terminal_go_on(cli, willdo):
    made = willdo.add_tool("shop.buy")
    run = await willdo.start_plan({"id": "a", "tool": "shop.buy", "args": {}})
    async with cli.terminal("runs", "show", run, "--follow") as terminal:
        await terminal.sees("[n] deny")
        await willdo.answer(await willdo.question(), approved=True)
        terminal.types("n\r")
        await terminal.sees("already been answered")
        assert await terminal.status() == 0
    assert made == [{}]
