import json

from tests.support.scripted_model import Turn
from willdo.tools.tool import Effect


async def until(source, name, wanted=lambda data: True):
    async for event in source:
        if event.event == name and wanted(json.loads(event.data)):
            return event
    raise AssertionError(f"The stream ended with no {name}.")


async def test_an_idle_client_hears_of_questions_and_catches_up_on_notices(willdo, model):
    model.say(Turn(calls=[("ask_user", {"question": "Which?"})]), "Booked.")
    async with willdo.connect() as http:
        async with http.sse("/api/events") as source:
            events = aiter(source)
            place = (await until(events, "inbox")).id
            job_id = await willdo.start_job("Book")
            await until(events, "questions", lambda data: data["count"] == 1)
            await until(events, "jobs", lambda data: data["items"][0]["question"] == "Which?")

        await willdo.answer(await willdo.question(), text="That one")
        await willdo.run_when(job_id)

        async with http.sse("/api/events", headers={"Last-Event-ID": place}) as source:
            assert json.loads((await until(aiter(source), "notice")).data)["run_id"] == job_id


async def test_following_a_run_to_its_end_leaves_no_unread_notice(willdo):
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    run_id = await willdo.start_plan({"id": "look", "tool": "shop.look", "args": {}})

    async with willdo.connect() as http, http.sse(f"/api/runs/{run_id}/events") as source:
        last = [event async for event in source][-1]

    assert (last.event, json.loads(last.data)["status"]) == ("run", "done")
    assert [notice["read"] for notice in await willdo.inbox()] == [True]


async def test_threads_are_titled_searched_paged_renamed_and_deleted(willdo, model):
    model.say("Rome is warm.", "Oslo is 100% cold.")
    await willdo.chat("Where is it  warm?", thread="warm")
    await willdo.chat("And cold?", thread="far/cold")

    async def titles(**params):
        return [thread["title"] for thread in (await willdo.get("/api/threads", **params))["items"]]

    assert await titles() == ["And cold?", "Where is it warm?"]
    assert (await titles(query="ROME"), await titles(query="%")) == (["Where is it warm?"], ["And cold?"])
    assert await titles(cursor=(await willdo.get("/api/threads", limit=1))["next"]) == ["Where is it warm?"]
    await willdo.json("PATCH", "/api/threads/far/cold", {"title": "North"})
    await willdo.json("DELETE", "/api/threads/warm")
    assert await titles() == ["North"]
    assert [run["thread_id"] for run in (await willdo.get("/api/runs"))["items"]] == ["far/cold"]
