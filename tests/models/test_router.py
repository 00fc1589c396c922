import asyncio
import threading
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.models.shortcuts import ask, until
from tests.support.scripted_model import Turn
from willdo.core.config import Config
from willdo.core.errors import InvalidInput, ModelError, NoModel
from willdo.core.model import Tier
from willdo.core.settings import ModelSettings
from willdo.models.slots import MAX_OVERTAKES, Slots, first_free
from willdo.models.tiers import targets

BOTH_STAND_IN = {"model.stands_in": True, "deep_model.stands_in": True}


def last_words(server):
    return [request["messages"][-1]["content"] for request in server.requests]


async def test_with_no_model_it_says_how_to_set_one_and_then_follows_the_settings(route, config, server):
    router = route()
    model = router.model(Tier.DEEP, urgent=True)
    assert (router.configured, router.status()) == (False, {})
    for attempt in model.window, lambda: ask(router):
        with pytest.raises(NoModel):
            await attempt()
    config.update({"model.base_url": f" {server.base_url}/chat/completions/ ", "model.window": 5000})
    server.say("Hello.")
    assert (await ask(router)).text == "Hello."
    assert (router.configured, await model.window()) == (True, 5000)


async def test_the_deep_tier_shares_the_key_only_with_the_same_endpoint(route, config, serve):
    fast, other = serve(lambda _: "Fast."), serve(lambda _: "Other.")
    router = route(fast, api_key="secret", window=4096)
    config.update({"deep_model.name": "big"})
    await ask(router, tier=Tier.DEEP)
    assert (fast.requests[0]["model"], fast.headers[0]["authorization"]) == ("big", "Bearer secret")
    config.update({"deep_model.base_url": other.base_url, "deep_model.name": None})
    await ask(router, tier=Tier.DEEP)
    assert other.requests[0]["model"] == "scripted"
    assert "authorization" not in other.headers[0]
    assert router.status()[Tier.DEEP].window is None


@pytest.mark.parametrize(
    ("environment", "local", "endpoints"),
    [
        ({"OPENAI_API_KEY": "k", "WILLDO_MODEL": "m"}, None, ["https://api.openai.com/v1"] * 2),
        ({"OPENAI_API_KEY": "k", "WILLDO_DEEP_MODEL": "m"}, None, ["https://api.openai.com/v1"] * 2),
        ({"OPENAI_API_KEY": "k"}, None, []),
        ({"OPENAI_API_KEY": "k", "WILLDO_MODEL": "m"}, "a/b", ["local:a/b"] * 2),
        ({"WILLDO_DEEP_BASE_URL": "http://Box/v1/"}, "a/b", ["local:a/b", "http://box/v1"]),
        ({"WILLDO_DEEP_BASE_URL": "http://box/v1"}, None, ["http://box/v1"] * 2),
    ],
)
def test_each_tier_finds_its_endpoint(config, environment, local, endpoints):
    config.update({"model.local": local})
    settings = Config(config.home, environment).settings
    assert [target.endpoint for target in targets(settings, {}).values()] == endpoints


@pytest.mark.parametrize(
    ("setting", "value"),
    [("base_url", "localhost:11434"), ("base_url", "http://box:x/v1"), ("api_key", "sk\u200b1")],
)
def test_a_setting_that_cannot_work_is_refused_by_name(config, setting, value):
    with pytest.raises(InvalidInput, match=rf"model\.{setting}"):
        config.update({f"model.{setting}": value})


async def test_a_local_model_that_is_not_downloaded_points_to_setup(route):
    router = route(local="someone/some-model")
    with pytest.raises(ModelError, match="willdo setup"):
        await ask(router)
    assert router.status()[Tier.FAST].slots == 1


async def test_a_local_model_that_cannot_load_is_a_model_error(route, tmp_path):
    (tmp_path / "broken.gguf").write_text("not a model")
    with pytest.raises(ModelError, match=r"broken\.gguf"):
        await ask(route(local=str(tmp_path / "broken.gguf")))


async def test_a_hundred_streams_to_a_hosted_endpoint_do_not_queue(route, serve):
    go = threading.Event()
    router = route(server := serve(lambda _: Turn("Hi.", hold=go)))
    replies = asyncio.gather(*(ask(router) for _ in range(120)))
    await until(lambda: server.active == 120)
    go.set()
    assert {reply.text for reply in await replies} == {"Hi."}


async def test_with_one_slot_and_ten_jobs_a_chat_turn_waits_for_one_request(route, config, serve):
    go = threading.Event()
    router = route(server := serve(lambda _: Turn("Hi.", hold=go)), slots=1)
    config.update({"deep_model.name": "big"})
    jobs = asyncio.gather(*(ask(router, "job", tier=Tier.DEEP, urgent=False) for _ in range(10)))
    await until(lambda: server.requests)
    asyncio.get_running_loop().call_later(0.05, go.set)
    await ask(router, "call")
    await ask(router, "answer")
    await jobs
    assert last_words(server) == ["job", "call", "answer", *["job"] * 9]


async def test_background_work_is_not_starved():
    slots, order = Slots(), []

    async def use(urgent):
        async with first_free([slots], urgent=urgent):
            order.append(urgent)
            await asyncio.sleep(0)

    await asyncio.gather(use(True), use(False), *(use(True) for _ in range(30)))
    assert order.index(False) == 1 + MAX_OVERTAKES


@pytest.mark.parametrize("already_granted", [False, True])
async def test_a_cancelled_waiter_leaks_no_slot(already_granted):
    slots = Slots()

    async def use():
        async with first_free([slots], urgent=True):
            pass

    async with first_free([slots], urgent=True):
        waiter = asyncio.create_task(use())
        await asyncio.sleep(0)
        if not already_granted:
            waiter.cancel()
    waiter.cancel()
    await asyncio.wait([waiter])
    assert slots.busy == 0


@pytest.mark.parametrize(("own", "other"), [(Tier.FAST, Tier.DEEP), (Tier.DEEP, Tier.FAST)])
async def test_a_full_tier_falls_back_to_the_other(route, config, serve, own, other):
    servers = {own: serve(lambda _: Turn(hang=True)), other: serve(lambda _: "Stood in.")}
    config.update(BOTH_STAND_IN)
    config.update({"deep_model.base_url": servers[Tier.DEEP].base_url, "deep_model.slots": 1})
    router = route(servers[Tier.FAST], slots=1)
    first = asyncio.create_task(ask(router, tier=own))
    await until(lambda: servers[own].requests)
    assert (await ask(router, tier=own)).text == "Stood in."
    assert (router.status()[own].busy, router.status()[other].busy) == (1, 0)
    first.cancel()


async def test_a_request_waits_or_fails_rather_than_go_to_another_place(route, config, serve):
    go = threading.Event()
    local, hosted = serve(lambda _: Turn("Local.", hold=go)), serve(lambda _: "Hosted.")
    config.update({"deep_model.base_url": hosted.base_url})
    router = route(local, slots=1)
    replies = asyncio.gather(ask(router), ask(router))
    await until(lambda: local.requests)
    go.set()
    assert [reply.text for reply in await replies] == ["Local."] * 2

    local.script = lambda _: Turn("Overloaded", status=503)
    with pytest.raises(ModelError, match="Overloaded"):
        await ask(router)
    assert hosted.requests == []


async def test_another_model_at_the_same_endpoint_stands_in(route, config, serve):
    server = serve(lambda body: "Big." if body["model"] == "big" else Turn(status=503))
    config.update({"deep_model.name": "big"})
    assert (await ask(route(server))).text == "Big."


async def test_the_other_tiers_slots_are_learned_before_any_job_spills_over(route, config, serve):
    props = {"/props": {"default_generation_settings": {}, "total_slots": 1}}
    fast, deep = serve(lambda _: Turn(hang=True), pages=props), serve(lambda _: Turn(hang=True))
    config.update(BOTH_STAND_IN)
    config.update({"deep_model.base_url": deep.base_url, "deep_model.slots": 1})
    router = route(fast)
    job = asyncio.create_task(ask(router, tier=Tier.DEEP, urgent=False))
    await until(lambda: router.status()[Tier.FAST].slots == 1)
    assert not fast.requests
    job.cancel()


async def test_a_dead_endpoint_is_rested_and_then_tried_again(route, config, serve, waits):
    now = [datetime(2030, 1, 1, tzinfo=UTC)]
    fast, deep = serve(lambda _: Turn(status=502)), serve(lambda _: "Deep.")
    config.update(BOTH_STAND_IN)
    config.update({"deep_model.base_url": deep.base_url})
    router = route(fast, options={"clock": lambda: now[0]})
    assert [(await ask(router)).text for _ in range(6)] == ["Deep."] * 6
    assert (len(fast.requests), waits, router.status()[Tier.FAST].resting) == (3, [], True)
    now[0] += timedelta(seconds=31)
    fast.say("Back.")
    assert (await ask(router)).text == "Back."


async def test_the_error_shown_is_that_of_the_tier_that_was_asked(route, config, serve):
    config.update(BOTH_STAND_IN)
    config.update({"deep_model.base_url": serve(api_key="unset").base_url})
    with pytest.raises(ModelError, match="Overloaded"):
        await ask(route(serve(lambda _: Turn("Overloaded", status=503))))


async def test_a_smaller_model_does_not_stand_in_for_a_request_that_it_would_cut(route, config, serve):
    small, deep = serve(lambda _: "Small."), serve()
    config.update(BOTH_STAND_IN)
    config.update({"deep_model.base_url": deep.base_url})
    deep.say(Turn(status=503), "Deep.")
    reply = await ask(route(small, window=4096), "word " * 3000, "Go on", tier=Tier.DEEP)
    assert (reply.text, small.requests) == ("Deep.", [])


async def test_no_slot_is_held_while_waiting_to_try_again(route, server):
    busy = []

    async def sleep(_):
        busy.append(router.status()[Tier.FAST].busy)

    router = route(server, options={"sleep": sleep})
    server.say(Turn(status=429), "Now.")
    await ask(router)
    assert busy == [0]


async def test_shared_slots_are_entered_around_each_request(route, server):
    seen = []

    @asynccontextmanager
    async def shared(*asked):
        seen.append((*asked, len(server.requests)))
        yield
        seen.append(len(server.requests))

    router = route(server, slots=3)
    router.shared_slots = shared
    server.say("Hi.")
    await ask(router, urgent=False)
    assert seen == [(server.base_url, 3, False, 0), 1]


async def test_a_trial_reports_what_it_learned_or_the_cause(route, serve):
    server = serve(lambda body: Turn("does not support tools", status=400) if "tools" in body else "Hello.")
    router = route()
    trial = await router.test(ModelSettings(base_url=server.base_url, window=2048))
    assert (trial.ok, trial.model, trial.window, trial.native_tools) == (True, "scripted", 2048, False)
    locked = await router.test(ModelSettings(base_url=serve(api_key="key").base_url))
    assert not locked.ok
    assert "needs a key" in locked.cause
    assert "No model is set" in (await router.test(Tier.FAST)).cause
