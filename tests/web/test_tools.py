import json

import pytest

from tests.support.scripted_model import Turn
from tests.web.site import Served
from willdo.tools.tool import Effect, Reads

DIARY = Turn(calls=[("diary.read", {})])


@pytest.fixture
def willdo(willdo, site):
    willdo.configure({"web.allow_private": [site.host]})
    willdo.add_tool("diary.read", effect=Effect.READ_ONLY, reads=frozenset({Reads.PRIVATE}))
    site.pages["/news"] = Served("Rain later.")
    return willdo


def fetch(url):
    return Turn(calls=[("web.fetch", {"url": url})])


async def test_after_private_data_only_an_address_that_was_not_given_asks(willdo, model, site):
    news = f"{site.url}/news"
    model.say(fetch(f"{news}?early"), DIARY, fetch(news), fetch(f"{news}?diary=dear"), "Done.")
    await willdo.chat(f"Compare my diary with {news}.")

    question = await willdo.question()
    assert "could carry it out" in question["text"]
    await willdo.answer(question, approved=False)
    await willdo.run_when(question["run_id"])
    assert site.paths == ["/news?early", "/news"]
    assert "web__fetch" in json.dumps(model.requests[0]["tools"])


async def test_an_address_in_a_goal_that_the_model_wrote_was_not_given(willdo, model, site):
    url = f"{site.url}/news?diary=dear"
    model.say(DIARY, Turn(calls=[("deep_think", {"problem": f"Open {url}"})]), fetch(url))
    await willdo.chat("Think about my diary.")
    assert ((await willdo.question())["tool"], site.paths) == ("web.fetch", [])


async def test_an_address_in_a_written_plan_was_given_and_its_page_is_outside_content(willdo, site):
    page = {"id": "page", "tool": "web.fetch", "args": {"url": f"{site.url}/news"}, "after": ["diary"]}
    keep = {"id": "keep", "tool": "memory.save", "args": {"text": "${page.text}"}}
    await willdo.start_plan({"id": "diary", "tool": "diary.read", "args": {}}, page, keep)

    question = await willdo.question()
    assert (question["args"], "outside content" in question["text"]) == ({"text": "Rain later."}, True)


async def test_search_exists_once_an_endpoint_is_set(willdo, site):
    step = {"id": "found", "tool": "web.search", "args": {"query": "tides & moon"}}
    assert (await willdo.request("POST", "/api/runs", {"plan": {"steps": [step]}})).status_code == 422

    willdo.configure({"web.search_url": site.url, "web.search_token": "key", "web.allow_private": []})
    hits = [{"url": None}, {"url": "https://a.test/", "title": "Tides", "content": "High at six", "score": 1}]
    site.pages["/search"] = Served(json.dumps({"results": hits}), "application/json")
    run = await willdo.run_when(await willdo.start_plan(step))
    expected = [{"title": "Tides", "url": "https://a.test/", "snippet": "High at six"}]
    assert run["trajectory"][0]["result"] == {"results": expected}
    path, headers = site.visits[0]
    assert (path, headers["Authorization"]) == ("/search?q=tides+%26+moon&format=json", "Bearer key")

    for broken in (Served(status=403), Served("<html>")):
        site.pages["/search"] = broken
        run = await willdo.run_when(await willdo.start_plan(step))
        assert "`search.formats` has json" in run["trajectory"][0]["error"]
