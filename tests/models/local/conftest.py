import asyncio
import os

import pytest
from filelock import FileLock

from tests.models.local.fake_hub import FakeHub
from willdo.core.errors import Forbidden, NotFound, Unavailable
from willdo.models.local import fetch_model

SMOKE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def hub():
    hub = FakeHub()
    yield hub
    hub.close()


@pytest.fixture(scope="session")
def smoke_model(pytestconfig):
    """A real model, fetched as a user's would be and kept between test runs."""
    folder = pytestconfig.cache.mkdir("models")
    try:
        with FileLock(folder / "workers.lock"):
            return asyncio.run(fetch_model(SMOKE_MODEL, folder))
    except (Forbidden, NotFound, Unavailable) as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"{SMOKE_MODEL} could not be fetched. {error}")
