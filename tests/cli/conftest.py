import pytest

from tests.support.cli import Cli
from willdo.cli import daemon
from willdo.core.home import Home


@pytest.fixture
def cli(willdo):
    return Cli.of(willdo)


@pytest.fixture
def alone(tmp_path):
    """A new home with no model, whose server the command has to start. It is `alone.home`."""
    cli = Cli(tmp_path / "home")
    cli.home = Home(tmp_path / "home")
    cli.home.create()
    cli.home.config.write_text("[server]\nport = 0\n")
    yield cli
    daemon.stop_server(cli.home)
