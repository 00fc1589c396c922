"""Search by meaning, with the real embedding model."""

import asyncio
import json
import os

import pytest
from filelock import FileLock

from tests.tools.bench import Bench, tool
from willdo.core.errors import Forbidden, NotFound, Unavailable
from willdo.models.local import fetch_files
from willdo.tools.embeddings import FILES, MODEL, Embeddings

TOOLS = [
    tool("weather.forecast", "Get the weather forecast for a city."),
    tool("billing.list_invoices", "List invoices, paid or open."),
    tool("music.play", "Play a song or an album."),
    tool("calendar.create_event", "Create a calendar event."),
]


@pytest.fixture(scope="session")
def downloaded(pytestconfig):
    """Fetched as a user's would be, and kept between test runs."""
    models = pytestconfig.cache.mkdir("models")
    try:
        with FileLock(models / "workers.lock"):
            asyncio.run(fetch_files(MODEL, FILES, models / MODEL))
    except (Forbidden, NotFound, Unavailable) as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"{MODEL} could not be fetched. {error}")
    return models / MODEL


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.catalogue.register(*TOOLS)
    return bench


def install(downloaded, home):
    (home.models / MODEL).mkdir(parents=True)
    for name in FILES:
        (home.models / MODEL / name).symlink_to(downloaded / name)


async def best(bench, request):
    await bench.catalogue.indexed("owner")
    return [one.name for one in await bench.catalogue.search("owner", request, 1)]


async def test_other_languages_and_other_words_find_a_tool_as_soon_as_the_model_is_there(bench, downloaded):
    assert await best(bench, "Wird es morgen regnen?") == []
    install(downloaded, bench.home)

    assert await best(bench, "Wird es morgen regnen?") == ["weather.forecast"]
    assert await best(bench, "Quelles factures sont impayées ?") == ["billing.list_invoices"]
    assert await best(bench, "put on some jazz") == ["music.play"]


async def test_a_texts_vector_is_the_same_alone_among_others_and_from_the_cache(bench, downloaded):
    install(downloaded, bench.home)
    embeddings, texts = Embeddings(bench.home.models), ["Rain", "", "half \ud83c " * 500, "Rain"]
    alone = (await embeddings.embed(["Rain"]))[0]

    for _ in range(2):
        vectors = await embeddings.embed_and_cache(texts)
        assert list(vectors[[0, 3]] @ alone) == pytest.approx([1, 1], abs=1e-4)
        assert max(vectors[1:3] @ alone) < 0.9


async def test_a_damaged_model_leaves_search_by_words_and_says_how_to_mend_it(bench, caplog):
    (bench.home.models / MODEL).mkdir(parents=True)
    for name in FILES:
        (bench.home.models / MODEL / name).write_text("<html>Sign in</html>")

    assert await best(bench, "the weather") == ["weather.forecast"]
    assert "willdo embeddings" in caplog.text


async def test_hi_stays_small_and_a_german_request_gets_its_tool_on_a_small_window(willdo, model, downloaded):
    install(downloaded, willdo.home)
    mail = {"mail.address": "ann@example.org", "mail.smtp_host": "localhost", "mail.imap_host": "localhost"}
    willdo.configure({"model.window": 8_192, "web.search_url": "http://localhost:1", **mail})
    await willdo.app.catalogue.indexed("owner")
    model.say("Hello.", "Ja.")
    await willdo.chat("hi")
    await willdo.chat("Habe ich neue Nachrichten im Posteingang?", thread="another")

    assert len(json.dumps(model.requests[0])) <= 5_000
    assert "search_email" in str(model.requests[1]["tools"])
