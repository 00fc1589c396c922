"""The database that a test's willdo uses. Tests of what is stored run on both."""

import os
import shutil

import pytest
from dbos import DBOS

from tests.support.postgres import Postgres, find_postgres
from willdo.store.database import connect
from willdo.store.migrate import migrate

ON_BOTH = {"store", "runs", "schedules", "memory"}
EXCEPT = "tests/schedules/test_chat.py"


def sqlite_only(test):
    """For a test whose statements others already run on both."""
    test.is_sqlite_only = True
    return test


def pytest_generate_tests(metafunc):
    if "database_url" not in metafunc.fixturenames or hasattr(metafunc.function, "is_sqlite_only"):
        return
    if metafunc.definition.path.parent.name in ON_BOTH and not metafunc.definition.path.match(EXCEPT):
        metafunc.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def database_url(request, tmp_path):
    """The variables that choose a migrated, empty database for the home at `tmp_path / "home"`."""
    if getattr(request, "param", "sqlite") == "postgres":
        return {"WILLDO_DATABASE_URL": request.getfixturevalue("postgres_url")}
    shutil.copytree(request.getfixturevalue("sqlite_template"), tmp_path / "home", dirs_exist_ok=True)
    return {}


@pytest.fixture
def postgres_url(postgres, postgres_template):
    return postgres.new_database(like=postgres_template)


@pytest.fixture(scope="session")
def postgres():
    if not find_postgres():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Postgres is not installed, so this ran on SQLite alone."
        )
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres, tmp_path_factory):
    url = postgres.new_database()
    _migrate(url.replace("postgresql:", "postgresql+psycopg:"), url, tmp_path_factory.getbasetemp())
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    _migrate(f"sqlite:///{folder}/willdo.db", f"sqlite:///{folder}/willdo.db", folder)
    return folder


def _migrate(url, engine_url, backups):
    engine = connect(url)
    migrate(engine, backups)
    engine.dispose()
    DBOS.migrate(engine_url)
