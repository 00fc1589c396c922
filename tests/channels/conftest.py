import pytest

from tests.support.bot_api import BotApi
from tests.support.client import Client
from tests.support.mail_servers import Authority, smtp_server
from tests.support.receiver import Receiver
from willdo.core.config import Config
from willdo.core.home import Home
from willdo.store import people, tokens
from willdo.store.database import Database
from willdo.store.database import database_url as url_of
from willdo.store.migrate import migrate


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
async def smtp(authority):
    async with smtp_server(authority) as server:
        yield server


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def telegram():
    with BotApi() as api:
        yield api
    assert api.invalid == []


@pytest.fixture
async def bob(willdo):
    """A person who is not an admin."""
    await willdo.app.db.write(people.add, "bob", "bob")
    return Client(willdo.url, await willdo.app.db.write(tokens.issue, "bob", tokens.TokenUse.BEARER))


@pytest.fixture
def config(tmp_path, database_url):
    home = Home(tmp_path / "home")
    home.create()
    return Config(home, database_url)


@pytest.fixture
async def db(config):
    """A database with the owner in it, and no server."""
    database = Database(url_of(config))
    migrate(database.engine, config.home.backups)
    await database.write(people.add, people.OWNER, people.OWNER, admin=True)
    yield database
    database.close()
