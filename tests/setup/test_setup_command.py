import asyncio

import pytest

from tests.models.local.fake_hub import REPOSITORY, FakeHub
from tests.support.cli import Cli
from tests.support.scripted_model import ScriptedModel, Turn
from willdo.models.local import SMALL
from willdo.tools import embeddings

KEY = "a-key-that-must-not-be-shown"


@pytest.fixture
def hub():
    hub = FakeHub()
    hub.files = {"model.gguf": b"GGUF, and then nothing that a model is made of" * 1000}
    yield hub
    hub.close()


@pytest.fixture
def downloader(process, model, hub):
    """A server with no model, whose hub is the fake one."""
    pytest.importorskip("xllamacpp")
    for name in model.environment:
        del process.environment[name]
    process.environment["HF_ENDPOINT"] = hub.url
    return process.start()


async def test_flags_set_up_an_endpoint_only_once_its_test_call_has_passed(bare, cli):
    with ScriptedModel(lambda _: "Hello.", api_key=KEY) as model:
        flags = "setup", "--base-url", model.base_url, "--key-stdin", "--json"

        refused = await cli(*flags, stdin="wrong\n", status=1)
        assert "refused the key" in refused.err and not bare.home.config.exists()

        ran = await cli(*flags, stdin=f"{KEY}\r\n")
        assert ran.json["model"] == "scripted" and KEY not in ran.out + ran.err
        assert (await bare.chat("hi")).text == "Hello."


async def test_prompts_lead_to_a_server_of_ones_own(bare, cli, model):
    model.pages["/v1/models"] = {"data": [{"id": "small"}, {"id": "nomic-embed"}, {"id": "large"}]}
    model.say(Turn("Hello."))
    answers = {
        "Not now": "2",
        "Another address": "1",
        "localhost:11434": model.base_url,
        "Its key": "",
        "2. large": "2",
    }

    async with cli.terminal("setup") as terminal:
        for prompt, answer in answers.items():
            await terminal.sees(prompt)
            terminal.types(f"{answer}\r")
        assert await terminal.status() == 0

    assert bare.app.config.settings.model.name == "large"


async def test_with_no_terminal_and_no_flags_it_says_which_flags_to_use(cli):
    assert "--local --yes" in (await cli("setup", status=3)).err


async def test_a_download_is_asked_for_resumes_and_is_not_used_if_it_does_not_load(downloader, hub):
    cli, flags = Cli.of(downloader), ("setup", "--local", REPOSITORY)

    assert "--yes" in (await cli(*flags, status=3)).err
    assert hub.downloads == []

    hub.cuts = [20_000]
    await cli(*flags, "--yes", status=1)
    install = (await downloader.get("/api/settings/local-model"))["install"]
    assert hub.downloads == [("model.gguf", 0), ("model.gguf", 20_000)]
    assert install["stage"] == "failed" and install["trial"]["ok"] is False
    assert not (await downloader.get("/api/status"))["has_model"]
    # This hub has no embedding model, which is asked for and does not stop the install.
    assert f"answered 404 for {embeddings.MODEL}" in downloader.home.log.read_text()


async def test_with_no_model_named_the_small_one_is_asked_for(downloader):
    for flags in ["--local"], ["--local", "default"], ["--local", "small"]:
        ran = await Cli.of(downloader)("setup", *flags, status=1)
        assert f"answered 404 for {SMALL.model.removesuffix(':4bit')}." in ran.err


async def test_a_download_can_be_joined_and_cancelled_and_keeps_others_out(downloader, hub):
    async def start(model):
        return await downloader.request("POST", "/api/settings/local-model/install", {"model": model})

    await asyncio.to_thread(hub.shutdown)  # It still listens, and so never answers.
    statuses = [(await start(one)).status_code for one in (REPOSITORY, REPOSITORY, "other/model")]
    await downloader.json("DELETE", "/api/settings/local-model/install")

    assert statuses == [202, 202, 409]
    assert (await downloader.get("/api/settings/local-model"))["install"]["stage"] == "cancelled"
    assert (await start("other/model")).status_code == 202
