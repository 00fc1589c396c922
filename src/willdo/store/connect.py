"""How each of the two databases is opened, and what is done when it cannot be used."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import TypeVar

import sqlalchemy as sa

from willdo.core.config import Config
from willdo.core.errors import InvalidInput, Unavailable
from willdo.core.redaction import keep_secret

log = logging.getLogger(__name__)

T = TypeVar("T")
POSTGRES_CONNECTIONS = 8
_DAMAGE = ("SQLITE_NOTADB", "SQLITE_CORRUPT")
_OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)


class StoreDown(Unavailable):
    """The database cannot be reached or written."""


def database_url(config: Config) -> str:
    chosen = config.settings.database_url
    if chosen is None:
        return f"sqlite:///{config.home.database}"
    scheme, _, rest = chosen.get_secret_value().partition("://")
    if scheme not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise InvalidInput("WILLDO_DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
    url = f"postgresql+psycopg://{rest}"
    try:
        parts = sa.make_url(url)
    except (ValueError, sa.exc.ArgumentError):
        raise InvalidInput(
            "WILLDO_DATABASE_URL is not an address. "
            "Write postgresql://user:password@host:5432/name, with the password percent-encoded."
        ) from None
    # A password that is the user's own name, as in postgres:postgres, is no secret.
    if parts.password != parts.username:
        keep_secret(parts.password, is_password=True)
    return url


def connect(url: str) -> sa.Engine:
    if url.startswith("sqlite"):
        engine = sa.create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
        sa.event.listen(engine, "connect", _prepare_sqlite)
        return engine
    return sa.create_engine(
        url,
        pool_size=POSTGRES_CONNECTIONS,
        pool_pre_ping=True,
        hide_parameters=True,
        # A node that freezes inside a transaction must not hold its row locks for ever.
        connect_args={"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=10000"},
    )


@contextmanager
def opened(url: str) -> Iterator[sa.Engine]:
    """For work outside a server."""
    engine = connect(url)
    try:
        with explain_outages():
            yield engine
    finally:
        engine.dispose()


@contextmanager
def explain_outages() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        if getattr(getattr(error, "orig", None), "sqlite_errorname", "").startswith(_DAMAGE):
            raise StoreDown("The database file is damaged. Run `willdo restore FILE --replace`.") from error
        if not isinstance(error, _OUTAGES) and not getattr(error, "connection_invalidated", False):
            raise
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise StoreDown(
            f"The database cannot be used just now ({cause}). "
            "Check that it is running and that its disk has room, then try again."
        ) from error


async def retry_outages(attempt: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await attempt()
        except StoreDown as error:
            log.warning("%s", error)
            await asyncio.sleep(1)


def _prepare_sqlite(connection: Connection, _: object) -> None:
    connection.isolation_level = None
    # FULL, because "recorded before it is made" has to hold through a power cut too.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
