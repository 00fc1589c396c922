from tests.support.cli import Cli
from tests.support.client import Client
from tests.support.scripted_model import Turn


async def add(willdo, name, **fields):
    return Client(willdo.url, (await willdo.post("/api/users", {"name": name, **fields}))["token"])


async def status_for(person):
    return (await person.request("GET", "/api/me")).status_code


async def test_a_token_is_stored_hashed_and_can_be_replaced(willdo):
    cli = Cli.of(willdo)
    made = (await cli("users", "add", "Ada", "--tz", "asia/tokyo", "--json")).json
    ada = Client(willdo.url, made["token"])

    assert made.keys() == {"name", "token"} and (await ada.get("/api/me"))["zone"] == "Asia/Tokyo"
    assert not any(ada.token.encode() in path.read_bytes() for path in willdo.home.folder.glob("willdo.db*"))
    assert (await willdo.request("POST", "/api/users", {"name": "ADA"})).status_code == 409
    renewed = Client(willdo.url, (await cli("users", "token", "ada", "--json")).json["token"])
    assert (await status_for(ada), await status_for(renewed)) == (401, 200)


async def test_removing_a_person_leaves_nothing_for_the_next_of_that_name(willdo, model):
    willdo.configure({"tools.allow": ["workspace.*"]})
    ada = await add(willdo, "ada")
    await ada.run_when(
        await ada.start_plan({"id": "w", "tool": "workspace.write", "args": {"path": "a", "text": "mine"}})
    )
    model.say("Hello.")
    await ada.chat("hi", state={"notes": ["Private"]})

    await willdo.json("DELETE", "/api/users/ada")
    another = await add(willdo, "ada")

    assert await status_for(ada) == 401
    assert ((await another.get("/api/threads"))["items"], (await another.get("/api/me"))["notes"]) == ([], [])
    listing = await another.run_when(
        await another.start_plan({"id": "l", "tool": "workspace.list", "args": {}})
    )
    assert listing["trajectory"][0]["result"]["files"] == []
    assert (await willdo.request("DELETE", "/api/users/owner")).status_code == 409


async def test_one_thread_id_is_a_different_thread_for_each_person(willdo, model):
    model.say("One.", "Two.")

    await willdo.chat("The owner's secret", state={"notes": ["Owns a boat"]})
    await (await add(willdo, "ada")).chat("hi")

    assert "secret" not in str(model.requests[1]["messages"]) and "boat" not in str(
        model.requests[1]["messages"]
    )


async def test_a_person_has_their_own_budget_and_cannot_change_policy(willdo, model):
    willdo.add_tool("shop.order")
    ada = await add(willdo, "ada")
    await willdo.json("PATCH", "/api/users/ada", {"budget": {"day_tokens": 1}})
    model.say(Turn(calls=[("shop.order", {})]))
    await ada.start_job("Buy")
    question = await ada.question()

    always = await ada.request(
        "POST", f"/api/questions/{question['id']}/answer", {"approved": True, "always": True}
    )
    await ada.answer(question, approved=True)

    assert always.status_code == 403
    assert "day_tokens" in (await ada.question())["text"]


async def test_a_person_who_sends_too_fast_is_told_when_to_try_again(unstarted):
    unstarted.configure({"server.requests_per_minute": 2})
    willdo = await unstarted.start()
    ada, bo = await add(willdo, "ada"), await add(willdo, "bo")

    responses = [await ada.request("GET", "/api/me") for _ in range(3)]

    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 1 <= int(responses[2].headers["retry-after"]) <= 30
    assert (await status_for(bo), await status_for(willdo)) == (200, 200)


async def test_the_next_person_of_a_name_gets_none_of_the_skills_servers_or_mailbox(willdo):
    willdo.configure({"tools.users": {"lab": ["Ada", "bo"]}, "mail.readers": ["ada"], "mail.senders": ["*"]})
    ada = await add(willdo, "ada")
    await ada.post(
        "/api/skills", {"files": {"SKILL.md": "---\nname: diary\ndescription: Mine.\n---\nWrite."}}
    )
    assert len((await ada.get("/api/skills"))["items"]) == 1

    await willdo.json("DELETE", "/api/users/ada")
    another = await add(willdo, "ada")

    assert (await another.get("/api/skills"))["items"] == []
    assert "skill.diary" not in str(await another.get("/api/tools", limit=200))
    settings = willdo.app.config.settings
    assert (settings.tools.users, settings.mail.readers, settings.mail.senders) == (
        {"lab": ("bo",)},
        (),
        ("*",),
    )
