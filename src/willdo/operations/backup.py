"""A home as one zip file. Its database is SQLite, whichever kind it came from."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from willdo.core.config import Config
from willdo.core.errors import Conflict, NotFound
from willdo.core.home import Home
from willdo.store.connect import database_url, opened
from willdo.store.copying import replace_rows
from willdo.store.migrate import is_current, migrate

DATABASE = "willdo.db"


def back_up(config: Config, archive: Path) -> None:
    """Safe while the server runs: the database is read as of one moment."""
    if archive.exists():
        raise Conflict(f"{archive} is already there. Choose another name.")
    archive.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        database, draft = Path(scratch, DATABASE), Path(scratch, "draft")
        _snapshot(config, database)
        draft.touch(mode=0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
            zipped.write(database, DATABASE)
            for path in _files(config.home):
                if not path.is_relative_to(scratch):
                    zipped.write(path, path.relative_to(config.home.folder))
        draft.replace(archive)


def kept_paths(home: Home) -> list[Path]:
    """Models can be downloaded again, and logs and other backups are no part of a home's state."""
    return [
        home.config,
        home.mcp,
        home.token_file,
        home.oauth,
        home.prompts,
        home.skills,
        home.reports,
        home.workspace,
    ]


def _files(home: Home) -> Iterator[Path]:
    for path in kept_paths(home):
        inside = (one for one in sorted(path.rglob("*")) if not one.is_symlink())
        yield from (one for one in (path, *inside) if one.is_file())


def _snapshot(config: Config, copy: Path) -> None:
    if not config.settings.database_url and not config.home.database.exists():
        raise NotFound(f"There is nothing to back up in {config.home.folder}. Check WILLDO_HOME.")
    with opened(database_url(config)) as engine, engine.connect() as source:
        if engine.dialect.name == "sqlite":
            source.exec_driver_sql("VACUUM INTO ?", (str(copy),))
            return
        if not is_current(source.execution_options(isolation_level="REPEATABLE READ")):
            raise Conflict(
                "The database is of another version of willdo. Back it up with that one, or with pg_dump."
            )
        source.exec_driver_sql("SET idle_in_transaction_session_timeout = 0")
        with opened(f"sqlite:///{copy}") as portable:
            migrate(portable, copy.parent)
            with portable.begin() as target:
                target.exec_driver_sql("BEGIN")
                replace_rows(source, target)
