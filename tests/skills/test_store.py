"""Calls of one skill share its store."""

import asyncio

from sqlalchemy import event

from tests.skills.making import add, files, start, use
from willdo.store import memos

SIX_TIMES = "[skill.demo() for n in range(6)]\nskill.demo()"


async def test_calls_at_the_same_moment_each_add_to_what_the_last_one_saved(willdo):
    await add(willdo, files("def run() -> int:\n    n = load('n', 0)\n    save('n', n + 10)\n    return n"))
    run = await willdo.run_when((await willdo.post("/api/runs", {"plan": SIX_TIMES}))["id"])
    assert run["answer"].endswith("60")


async def test_calls_that_wait_between_loading_and_saving_lose_nothing_and_repeat_nothing(willdo):
    paid = willdo.add_tool("bank.pay")
    code = (
        "def run() -> int:\n    n = load('n', 0) + 10\n    call('bank.pay')\n    save('n', n)\n    return n"
    )
    await add(willdo, files(code, tools="bank.pay"))
    runs = [await start(willdo) for _ in range(3)]
    await asyncio.gather(*(willdo.run_when(one, "waiting") for one in runs))

    for question in await willdo.questions():
        await willdo.answer(question, approved=True)

    assert sorted([(await willdo.run_when(one))["answer"] for one in runs]) == ["10", "20", "30"]
    assert len(paid) == 3


async def test_adding_a_skill_does_not_read_the_others_again(willdo):
    await add(willdo, files("def run(): ...", "first"))
    statements = []
    await willdo.get("/api/skills")
    event.listen(willdo.app.db.engine, "before_cursor_execute", lambda *about: statements.append(about[2:4]))

    await add(willdo, files("def run(): ...", "second"))

    assert len((await willdo.get("/api/skills"))["items"]) == 2
    reads = [str(values) for text, values in statements if "skill_versions.files" in text]
    assert reads and all("second" in values for values in reads)


async def test_a_value_that_is_loaded_again_and_again_is_journalled_once(willdo):
    willdo.add_tool("bank.pay")
    code = """
        def run(fill: bool = False) -> None:
            if fill:
                return save("big", "x" * 9_000)
            for _ in range(300):
                load("big")
            call("bank.pay")
    """
    await add(willdo, files(code, tools="bank.pay"))
    await use(willdo, fill=True)
    run_id = await start(willdo)
    await willdo.question()

    assert len(str(await willdo.app.db.read(memos.of_run, run_id))) < 20_000
