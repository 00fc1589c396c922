import json

from tests.skills.making import add, files, use
from tests.support.client import eventually
from tests.support.scripted_model import Turn

TESTS = "from handler import run\n\ndef test_doubles():\n    assert run(2) == 4\n"
DOUBLE = "def run(n: int) -> int:\n    return n * 2\n"
DRAFT = {"name": "Double It", "description": "Double a number.", "code": DOUBLE, "tests": TESTS}


def create(**changes):
    return Turn(calls=[("create_skill", DRAFT | changes)])


def update(**changes):
    return Turn(calls=[("update_skill", {"name": "demo", **changes})])


async def names(willdo):
    return [skill["name"] for skill in (await willdo.get("/api/skills"))["items"]]


async def test_a_skill_is_asked_for_mended_approved_and_then_used_by_a_schedule(willdo, model):
    model.say(
        Turn(calls=[("create_skill", {"name": "double-it", "description": "Make a number bigger."})]),
        Turn(calls=[("ask_user", {"question": "By how much?"})]),
        create(code=DOUBLE.replace("n * 2", "n + 1")),
        create(),
        "It doubles numbers.",
    )
    stream = await willdo.chat("Make me a skill that makes a number bigger.")
    assert stream.text == "I'll write that skill and test it. You'll see the code before it goes live."
    await willdo.answer(await willdo.question(), text="Twice.")

    approval = await willdo.question()
    feedback = model.requests[-1]["messages"][-1]["content"]
    assert "test_doubles failed. tests.py, line 4: AssertionError: assert 3 == 4" in feedback
    assert (DOUBLE in approval["detail"], await names(willdo)) == (True, [])

    await willdo.restart()
    await willdo.answer(approval, approved=True)
    assert (await willdo.run_when(approval["run_id"]))["answer"] == "It doubles numbers."

    plan = {"steps": [{"id": "twice", "tool": "skill.double_it", "args": {"n": 21}}]}
    schedule = await willdo.post("/api/schedules", {"rule": "in 1 second", "title": "Double", "plan": plan})

    async def fired():
        firings = (await willdo.get(f"/api/schedules/{schedule['id']}/firings"))["items"]
        return firings and firings[0]["run_id"]

    run = await willdo.run_when(await eventually(fired))
    assert (run["status"], run["trajectory"][0]["result"], len(model.requests)) == ("done", 42, 5)


async def test_a_faulty_draft_goes_back_to_the_model_with_no_effect_and_no_question(willdo, model):
    orders = willdo.add_tool("shop.order", parameters={"type": "object", "required": ["item"]})
    willdo.configure({"tools.allow": ["shop.order"]})

    def calling(call, fake="shop.order", **fields):
        code = f"def run(n: int) -> int:\n    return call({call})"
        return create(
            code=code, tests=f"def test_it():\n    fake('{fake}', 4)\n    assert run(2) == 4", **fields
        )

    shop, web = {"tools": ["shop.order"]}, {"tools": ["web.fetch"], "hosts": ["a.test"]}
    mistakes = [
        (
            create(code="def run(n: int) -> int:\n    return 'four'"),
            "handler.py:2:12: error[invalid-return-type]",
        ),
        (create(code="import requests\n" + DOUBLE), "Cannot resolve imported module `requests`"),
        (create(code="def run(n:"), "handler.py, line 1:"),
        (create(tests="def test_nothing():\n    pass"), "calls `run(...)` and asserts"),
        (create(code="", tests=""), "or `instructions`"),
        (create(code="def run(n: int):\n    while True: load('k')"), "tools and store 1,000 times"),
        (create(tools=["shop.ordr"]), "Did you mean shop.order?"),
        (calling("'shop.order', item=1"), "not among its tools (none)"),
        (calling("'shop.order'", **shop), "item"),
        (calling("'shop.order', item=1", "other", **shop), 'fake("shop.order", RESULT)'),
        (calling("'web.fetch', url='b.test'", "web.fetch", **web), "b.test is not among the declared hosts"),
    ]
    model.say(*[turn for turn, _ in mistakes], calling("'shop.order', item=1", **shop), "Denied.")
    run_id = await willdo.start_job("Make a skill.", task_type="create_skill")

    run = await willdo.run_when(run_id, "waiting")
    for call, (_, message) in zip(run["trajectory"][:-1], mistakes, strict=True):
        assert call["status"] == "failed" and message in call["error"], call["error"]
    assert "Tools that it may call: `shop.order`\n" in run["question"]["detail"]

    await willdo.answer(run["question"], approved=False)
    assert ((await willdo.run_when(run_id))["status"], await names(willdo), orders) == ("failed", [], [])


async def test_code_edited_in_the_approval_is_checked_and_then_is_what_goes_live(willdo, model):
    model.say(create(), create(description="Again."), "Done.")
    run_id = await willdo.start_job("Make a skill.")
    await willdo.answer(
        await willdo.question(), approved=True, args=DRAFT | {"code": DOUBLE.replace("2", "3")}
    )

    second = await willdo.question()
    assert await names(willdo) == []
    await willdo.answer(second, approved=True, args=DRAFT | {"code": DOUBLE.replace("* 2", "** 2")})
    await willdo.run_when(run_id)
    assert (await use(willdo, "double_it", n=5))["result"] == 25


async def test_an_update_shows_its_diff_and_new_permissions_and_can_be_undone(willdo, model):
    await add(willdo, files(DOUBLE, tests=TESTS) | {"notes.md": "Kept."})
    code = DOUBLE.replace("* 2", "** 2  # \u202e ```")
    model.say(Turn(calls=[("read_skill", {"name": "demo"})]), update(code=code, tools=["clock.now"]), "Done.")
    run_id = await willdo.start_job("Change the demo skill.", task_type="update_skill")

    approval = await willdo.question()
    assert json.loads(model.requests[1]["messages"][-1]["content"])["code"] == DOUBLE
    assert "`clock.now` **(new)**" in approval["detail"] and "tests.py" not in approval["detail"]
    assert "````diff\n" in approval["detail"]
    assert "-    return n * 2\n+    return n ** 2  # \\u202e ```" in approval["detail"]
    await willdo.answer(approval, approved=True)
    await willdo.run_when(run_id)
    assert (await use(willdo, n=5))["result"] == 25
    assert (await willdo.get("/api/skills/demo"))["files"]["notes.md"] == "Kept."

    restored = await willdo.post("/api/skills/demo/versions/1/restore")
    assert (restored["version"], restored["tools"], (await use(willdo, n=5))["result"]) == (3, [], 10)


async def test_an_approval_does_not_apply_to_a_version_that_it_did_not_show(willdo, model):
    await add(willdo, files(DOUBLE, tests=TESTS))
    model.say(update(tools=["clock.now"]), "It had changed.")
    run_id = await willdo.start_job("Change the demo skill.")
    approval = await willdo.question()

    await add(willdo, files(DOUBLE + "# Newer.\n"))
    await willdo.answer(approval, approved=True)
    assert "was changed while this waited" in (await willdo.run_when(run_id))["trajectory"][0]["error"]
    assert (await willdo.get("/api/skills/demo"))["tools"] == []
