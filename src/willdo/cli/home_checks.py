"""The checks that need no server: the folder, the database, the port. They change no data."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from willdo.app.listening import bind
from willdo.cli import checks
from willdo.cli.checks import Check, Health
from willdo.core.clock import wall_clock
from willdo.core.config import Config
from willdo.core.errors import WilldoError
from willdo.core.home import Home
from willdo.core.redaction import redact
from willdo.store import channels
from willdo.store.connect import connect, database_url
from willdo.store.database import Tx
from willdo.store.migrate import MIGRATIONS
from willdo.store.people import OWNER
from willdo.tools.embeddings import Embeddings

_LITTLE_SPACE = 200_000_000


def of_folder(home: Home) -> Iterator[Check]:
    if not home.folder.exists():
        return
    if not os.access(home.folder, os.W_OK):
        yield Check(
            "home", Health.FAILED, f"{home.folder} cannot be written to.", "Set WILLDO_HOME, or own it."
        )
    elif (free := shutil.disk_usage(home.folder).free) < _LITTLE_SPACE:
        yield Check("home", Health.WARNING, f"{home.folder} has {free // 10**6} MB free.", "Free some space.")


def of_tool_search(home: Home) -> Check:
    if Embeddings(home.models).is_installed:
        return Check("tool search", Health.OK, "By words and by meaning.")
    detail = "By English words alone. With the `local` extra, `willdo embeddings` adds search by meaning."
    return Check("tool search", Health.OK, detail)


def of_database(config: Config) -> Check:
    is_file = config.settings.database_url is None
    if is_file and not config.home.database.exists():
        return Check("database", Health.OK, "There is none yet. It is made at the first start.")
    where = str(config.home.database) if is_file else "Postgres"
    mend = (
        "Run `willdo restore` with a backup." if is_file else "Check that it runs, and WILLDO_DATABASE_URL."
    )
    try:
        with _opened(config) as connection:
            if is_file and (fault := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                return Check("database", Health.FAILED, f"{where} is damaged: {fault}", mend)
            if _is_from_a_newer_willdo(connection):
                return Check("database", Health.FAILED, "A newer willdo wrote it.", "Upgrade willdo.")
    except ImportError:
        return Check("database", Health.FAILED, "Postgres's driver is missing.", "Install willdo[postgres].")
    except (SQLAlchemyError, WilldoError, ValueError) as error:
        cause = " ".join(str(redact(str(getattr(error, "orig", error)))).split())
        return Check("database", Health.FAILED, f"{where} cannot be opened: {cause}", mend)
    return Check("database", Health.OK, f"{where} is sound." if is_file else "Postgres answers.")


def of_channels(config: Config) -> Iterator[Check]:
    if config.settings.database_url is None and not config.home.database.exists():
        return checks.of_channels([])
    try:
        with _opened(config) as connection:
            stored = channels.of_person(Tx(connection, wall_clock()), OWNER)
    except (SQLAlchemyError, WilldoError, ValueError, ImportError):
        return iter([Check("channels", Health.SKIPPED, "They cannot be read from the database.")])
    return checks.of_channels([one.model_dump() for one in stored])


def of_stopped_server(config: Config) -> Check:
    settings = config.settings.server
    try:
        bind(settings.host, settings.port).close()
    except WilldoError as error:
        return Check("server", Health.WARNING, f"It is not running. {error}", "Or set `port` under [server].")
    mend = "Run `willdo` to start it. If it does not start, `willdo logs` says why."
    return Check("server", Health.WARNING, "It is not running, so no schedule fires.", mend)


@contextmanager
def _opened(config: Config) -> Iterator[sa.Connection]:
    engine = connect(database_url(config))
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def _is_from_a_newer_willdo(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    return revision is not None and not any(MIGRATIONS.glob(f"versions/{revision}_*.py"))
