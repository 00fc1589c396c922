import pytest

from tests.support.cli import Cli


@pytest.fixture
async def bare(unstarted, model):
    """A willdo with no model in its environment."""
    for name in model.environment:
        del unstarted.environment[name]
    return await unstarted.start()


@pytest.fixture
def cli(bare):
    return Cli.of(bare)
