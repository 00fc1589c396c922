"""Puts a backup into a home, and into whichever database that home is set to use."""

import tempfile
import zipfile
import zlib
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from willdo.core.clock import wall_clock
from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput
from willdo.core.home import Home
from willdo.operations.backup import DATABASE, back_up, kept_paths
from willdo.store import nodes, people, runs
from willdo.store.connect import StoreDown, database_url, opened
from willdo.store.copying import all_tables, replace_rows
from willdo.store.migrate import migrate


def restore(config: Config, archive: Path, replace: bool = False) -> Path | None:
    """Returns the backup that was made of what the restore replaced, if it replaced anything."""
    home = config.home
    home.create()
    try:
        with FileLock(home.lock, timeout=1), tempfile.TemporaryDirectory(dir=home.folder) as scratch:
            unpacked = _unpack(archive, Path(scratch))
            with opened(database_url(config)) as engine:
                migrate(engine, home.backups)
                earlier = _make_way(config, engine, replace)
                _restore_rows(unpacked, engine, home)
            _restore_files(unpacked, config)
    except Timeout:
        raise Conflict("The server is running. Run `willdo stop` first.") from None
    return earlier


def _unpack(archive: Path, folder: Path) -> Home:
    unpacked = Home(folder)
    try:
        with zipfile.ZipFile(archive) as zipped:
            zipped.getinfo(DATABASE)
            zipped.extractall(folder)
        with opened(f"sqlite:///{unpacked.database}") as engine:
            migrate(engine, unpacked.backups)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, StoreDown):
        raise InvalidInput(
            f"{archive} is not a whole backup. Give a file that `willdo backup` made."
        ) from None
    return unpacked


def _make_way(config: Config, engine: sa.Engine, replace: bool) -> Path | None:
    with engine.connect() as connection:
        alive = nodes.table.select().where(nodes.table.c.seen_at > nodes.NOW - nodes.DEAD_AFTER)
        if engine.dialect.name != "sqlite" and connection.execute(alive).first():
            raise Conflict("A node is using this database. Stop every node first.")
        owned = [table for table in all_tables() if "owner" in table.c and table.name != "tokens"]
        is_used = any(connection.execute(table.select().limit(1)).first() for table in owned) or any(
            one.notes or one.id != people.OWNER for one in connection.execute(people.table.select())
        )
    if is_used and not replace:
        raise Conflict("This database is in use. Add --replace to back it up and then replace it.")
    if not is_used and not any(
        path.exists() for path in kept_paths(config.home) if path != config.home.token_file
    ):
        return None
    earlier = config.home.backups / f"before-restoring-{wall_clock():%Y%m%d-%H%M%S-%f}.zip"
    back_up(config, earlier)
    return earlier


def _restore_rows(unpacked: Home, engine: sa.Engine, home: Home) -> None:
    with (
        opened(f"sqlite:///{unpacked.database}") as backup,
        backup.connect() as source,
        engine.begin() as target,
    ):
        # DBOS must forget its workflows, or it would take a restored run's next leg for one that is finished.
        if engine.dialect.name == "sqlite":
            target.exec_driver_sql("BEGIN IMMEDIATE")
            for path in home.folder.glob(f"{home.engine_database.name}*"):
                path.unlink()
        else:
            target.exec_driver_sql("DROP SCHEMA IF EXISTS dbos CASCADE")
        replace_rows(source, target)
        # These may have gone on after the backup was made, so they ask before each further effect.
        under_way = runs.table.c.status.in_([runs.RunStatus.RUNNING, runs.RunStatus.QUEUED])
        target.execute(
            runs.table.update().where(under_way).values(status="queued", node=None, stale_since=wall_clock())
        )


def _restore_files(unpacked: Home, config: Config) -> None:
    """Over the home's own, except that the home goes on using the database that it was restored into."""
    chosen = Config(config.home, environment={}).settings.database_url
    for root in kept_paths(unpacked):
        for path in [one for one in (root, *root.rglob("*")) if one.is_file()]:
            place = config.home.folder / path.relative_to(unpacked.folder)
            place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.chmod(0o600)
            path.replace(place)
    if (restored := Config(config.home, environment={})).settings.database_url != chosen:
        restored.update({"database_url": chosen and chosen.get_secret_value()})
