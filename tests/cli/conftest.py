import pytest

from tests.support.cli import Cli


@pytest.fixture
def cli(willdo):
    return Cli.of(willdo)
