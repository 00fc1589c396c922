import threading
from importlib.resources import files

import pytest

from tests.models.shortcuts import WEATHER, ask, until
from tests.support.scripted_model import ScriptedModel, Turn
from willdo.core.errors import ModelError
from willdo.core.model import Tier

LLAMA_CPP = {
    "/props": {
        "default_generation_settings": {"n_ctx": 8192},
        "total_slots": 2,
        "chat_template_caps": {"supports_tools": False},
    }
}


async def test_llama_cpp_is_asked_once_and_only_when_first_used(route, serve):
    router = route(server := serve(lambda _: "Hi.", pages=LLAMA_CPP), name=None)
    assert (router.status()[Tier.FAST].window, server.visits) == (None, [])
    for tier in Tier:
        await ask(router, tier=tier, tools=[WEATHER])
    status = router.status()[Tier.FAST]
    assert (status.model, status.window, status.slots, status.native_tools) == ("scripted", 8192, 2, False)
    assert server.visits.count("/props") == 1
    assert "tools" not in server.requests[0]
    assert server.headers[0]["connection"] == "close"


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "scripted", "max_model_len": 9000}]}}, 9000),
        (
            {
                "/api/v0/models": {
                    "data": [{"id": "scripted", "state": "loaded", "loaded_context_length": 7000}]
                }
            },
            7000,
        ),
        ({"/api/ps": {"models": []}, "/api/show": {"parameters": "stop x\nnum_ctx    6000"}}, 6000),
        (
            {"/v1/models": {"data": [5, {"id": "scripted", "context_length": "big"}]}, "/props": {"a": 1}},
            32768,
        ),
    ],
)
async def test_the_window_is_read_from_what_a_server_publishes(route, serve, pages, window):
    router = route(serve(pages=pages), name=None)
    assert await router.model(Tier.FAST, urgent=True).window() == window


async def test_ollama_is_asked_again_once_the_model_is_loaded(route, serve):
    pages = {"/api/ps": {"models": []}, "/api/show": {"capabilities": ["completion"]}}
    router = route(server := serve(lambda _: "Hi.", pages=pages), name=None)
    model = router.model(Tier.FAST, urgent=True)
    assert await model.window() == 4096
    server.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 16384}]}
    await ask(router, tools=[WEATHER])
    await model.window()
    await until(lambda: router.status()[Tier.FAST].window == 16384)
    assert server.requests[0]["reasoning_effort"] == "none"
    assert not {"tools", "chat_template_kwargs"} & set(server.requests[0])


async def test_ollama_is_not_left_to_its_hot_default_temperature(route, serve):
    router = route(server := serve(lambda _: "Hi.", pages={"/api/ps": {"models": []}}), name=None)
    for temperature in (None, 0):
        await ask(router, temperature=temperature)
    assert [request["temperature"] for request in server.requests] == [0.6, 0]


async def test_a_plain_model_is_kept_steady_even_when_asked_to_think(route, serve):
    server = serve(lambda _: "Hi.", pages=LLAMA_CPP)
    await ask(route(server, name=None), thinking=True)
    assert server.requests[0]["temperature"] == 0.2


@pytest.mark.parametrize("keeps_calls", [True, False])
async def test_calls_are_text_where_a_template_lists_tools_but_drops_calls(route, serve, keeps_calls):
    abilities = {"supports_tools": True, "supports_tool_calls": keeps_calls}
    server = serve(lambda _: "Hi.", pages={"/props": LLAMA_CPP["/props"] | {"chat_template_caps": abilities}})
    await ask(route(server, name=None), tools=[WEATHER])
    assert ("tools" in server.requests[0]) is keeps_calls


@pytest.mark.parametrize(
    ("template", "setting", "is_native"),
    [("smollm3", "auto", False), ("smollm3", "native", True), ("granite", "auto", True)],
)
async def test_a_template_of_willdos_may_prefer_calls_as_text(route, serve, template, setting, is_native):
    written = files("willdo.models.local").joinpath("templates", f"{template}.jinja").read_text()
    props = LLAMA_CPP["/props"] | {"chat_template": written, "chat_template_caps": {"supports_tools": True}}
    server = serve(lambda _: "Hi.", pages={"/props": props})
    await ask(route(server, name=None, tool_calls=setting), tools=[WEATHER])
    assert ("tools" in server.requests[0]) is is_native


async def test_a_llama_cpp_with_several_models_is_asked_about_the_one_in_use(route, serve):
    dummy = {"role": "router", "default_generation_settings": {"n_ctx": 0}}
    router = route(serve(pages={"/props": dummy, "/props?model=scripted": LLAMA_CPP["/props"]}), name=None)
    assert await router.model(Tier.FAST, urgent=True).window() == 8192


async def test_pages_that_hang_do_not_hold_up_a_reply(route, serve):
    server = serve(lambda _: "Hi.", pages={"/props": Turn(hold=threading.Event())})
    router = route(server)
    assert (await ask(router, tools=[WEATHER])).text == "Hi."
    assert router.status()[Tier.FAST].native_tools


async def test_an_endpoint_whose_pages_are_locked_is_not_asked_for_ever(route, serve):
    router = route(server := serve(lambda _: "Hi.", pages={"/v1/models": Turn(status=401)}))
    for _ in range(8):
        await ask(router)
    assert server.visits.count("/v1/models") <= 3


async def test_an_endpoint_that_was_down_is_asked_when_it_is_up(route, serve):
    with ScriptedModel() as gone:
        router = route(gone, name=None)
    with pytest.raises(ModelError, match="cannot be reached"):
        await ask(router)
    serve(lambda _: "Hi.", pages=LLAMA_CPP, port=gone.port)
    await ask(router)
    assert router.status()[Tier.FAST].window == 8192


async def test_with_no_name_the_first_model_that_can_chat_is_used(route, serve):
    server = serve(lambda _: "Hi.", pages={"/v1/models": {"data": []}})
    router = route(server, name=None)
    with pytest.raises(ModelError, match=r"lists no model. Set model\.name"):
        await ask(router)
    server.pages["/v1/models"] = {"data": [{"id": "nomic-embed-text"}, {"id": "qwen"}, {"id": "llama"}]}
    assert (await ask(router)).model == server.requests[0]["model"] == "qwen"
