import asyncio

from tests.skills.making import add, files, put_folder, start, use
from tests.web.site import Served, Site, redirect
from willdo.core.errors import ToolError
from willdo.tools.tool import Effect

SHOPPING = """
    import random, time
    def run() -> list:
        count = load("count", 0) + 1
        save("count", count)
        ticket = f"{random.random()} at {time.time()}"
        call("shop.note", ticket=ticket)
        call("shop.order", ticket=ticket)
        return [count, load("count"), ticket]
"""


async def test_an_approval_in_mid_run_parks_and_resumes_without_repeating_anything(willdo):
    notes, orders = willdo.add_tool("shop.note"), willdo.add_tool("shop.order")
    willdo.configure({"tools.allow": ["shop.note"]})
    await add(willdo, files(SHOPPING, tools="shop.note shop.order"))
    run_id = await start(willdo)
    question = (await willdo.run_when(run_id, "waiting"))["question"]
    assert (question["tool"], len(notes), orders) == ("shop.order", 1, [])

    await add(willdo, files("def run() -> str:\n    return 'changed meanwhile'"))
    await willdo.restart()
    await willdo.answer(question, approved=True)

    run = await willdo.run_when(run_id)
    assert run["trajectory"][0]["result"] == [1, 1, question["args"]["ticket"]]
    assert notes == orders == [question["args"]]


async def test_code_can_recover_from_a_failed_call_but_not_from_a_denied_one(willdo):
    async def fail(*_):
        raise ToolError("Out of stock.")

    willdo.add_tool("shop.look", fail, effect=Effect.READ_ONLY)
    orders = willdo.add_tool("shop.order")
    code = """
        def run(tool: str) -> str:
            try:
                return call(tool)
            except Exception as error:
                return f"Caught: {error}"
    """
    await add(willdo, files(code, tools="shop.look shop.order"))
    assert (await use(willdo, tool="shop.look"))["result"] == "Caught: Out of stock."

    run_id = await start(willdo, tool="shop.order")
    await willdo.answer(await willdo.question(), approved=False)
    run = await willdo.run_when(run_id)
    assert (run["status"], orders) == ("failed", [])
    assert "denied shop.order" in run["trajectory"][0]["error"]


async def test_misbehaving_code_ends_in_a_clear_error_while_the_server_serves(willdo):
    secrets = willdo.add_tool("vault.open", effect=Effect.READ_ONLY)
    willdo.home.config.write_text("[skills]\nseconds = 0.8\nmegabytes = 32\n")
    (willdo.home.skills / "own").mkdir(parents=True)
    cases = {
        "while True: pass": "computed for more than 0.8 seconds",
        "return 'a' * 10**12": "more than 32 MB of memory",
        "return [[0] * 10**6 for _ in range(100)]": "more than 32 MB of memory",
        "return run()": "RecursionError",
        f"return open({str(willdo.home.config)!r}).read()": "files or the environment (open)",
        "import pathlib; return pathlib.Path('../../token').read_text()": "files or the environment",
        "import os; return os.environ['HOME']": "files or the environment (os.environ)",
        "import socket": "handler.py, line 2: ModuleNotFoundError",
        "return call('vault.open')": "vault.open, which is not among its tools (none)",
        "return call(7)": "must be text",
        "fake('vault.open', 1)": "for a skill's tests alone",
        "save('k', 'a' * 2_000_000)": "can keep 1,000,000 characters",
        "return {1, 2}": "not JSON serializable",
        "return 1 / 0": "handler.py, line 2: ZeroDivisionError",
    }
    for number, body in enumerate(cases):
        put_folder(willdo, f"s{number}", files(f"def run():\n    {body}", name=f"s{number}"))

    endless = asyncio.create_task(use(willdo, "s0"))
    calls = [await use(willdo, f"s{number}") for number in range(1, len(cases))]
    for call, message in zip([await endless, *calls], cases.values(), strict=True):
        assert call["status"] == "failed" and message in call["error"], call
    assert (secrets, await willdo.get("/health")) == ([], {"status": "ok"})


async def test_a_skill_fetches_from_its_declared_hosts_alone(willdo):
    code = (
        "def run(url: str, hosts: list) -> str:\n    return call('web__fetch', url=url, hosts=hosts)['text']"
    )
    with Site() as declared, Site() as other:
        willdo.configure({"web.allow_private": ["127.0.0.1"]})
        declared.pages |= {"/": Served("mine"), "/away": redirect(other.url)}
        await add(willdo, files(code, tools="web.fetch", hosts=declared.host))

        assert (await use(willdo, url=declared.url, hosts=[]))["result"] == "mine"
        for url in (other.url, f"{declared.url}/away"):
            call = await use(willdo, url=url, hosts=[other.host])
            assert f"{other.host} is not among the declared hosts" in call["error"]
        assert other.visits == []


async def test_a_store_is_one_skills_own_and_goes_with_it(willdo):
    code = "def run() -> int:\n    save('n', load('n', 0) + 1)\n    return load('n')"
    for name in ("one", "two"):
        await add(willdo, files(code, name))
    assert [(await use(willdo, name))["result"] for name in ("one", "one", "two")] == [1, 2, 1]

    await willdo.json("DELETE", "/api/skills/one")
    await add(willdo, files(code, "one"))
    assert (await use(willdo, "one"))["result"] == 1


async def test_known_secrets_do_not_reach_the_code(willdo):
    await add(willdo, files("def run(text: str) -> str:\n    return text[::-1]"))
    assert (await use(willdo, text=willdo.token))["result"] == "[secret]"[::-1]


async def test_a_skill_fails_by_its_result_and_is_a_write_where_its_calls_would_not_show_one(willdo):
    willdo.add_tool("shop.order")
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    code = "def run(result: dict) -> dict:\n    return result"
    await add(willdo, files(code, "order", tools="shop.order"))
    await add(willdo, files(code, "look", tools="shop.look"))
    await add(willdo, files("def run() -> None:\n    save('list', ['milk'])", "keep"))
    record, report = {"ok": False, "item": "tea"}, {"success": False, "message": "Sold out"}

    calls = [
        await use(willdo, "order", result=record),
        await use(willdo, "order", result={"ok": True}),
        await use(willdo, "look", result=record),
        await use(willdo, "look", result=report),
        await use(willdo, "keep"),
    ]

    assert [(call["status"], call["writes"]) for call in calls] == [
        ("failed", True),
        ("done", False),
        ("done", False),
        ("failed", False),
        ("done", True),
    ]
