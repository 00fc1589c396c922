import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from willdo.core.errors import Conflict
from willdo.store.database import StoreDown, connect
from willdo.store.migrate import MIGRATIONS, all_tables, migrate
from willdo.store.schema import metadata


async def test_the_migrations_build_the_declared_tables(willdo):
    assert all_tables()

    def is_declared(item, name, kind, reflected, counterpart):
        """Full-text indexes differ between the databases, so only the migrations know them."""
        return not (reflected and counterpart is None and kind in ("table", "index"))

    with willdo.app.db.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_object": is_declared})
        assert compare_metadata(context, metadata) == []


async def test_a_database_from_a_newer_willdo_is_refused(willdo):
    with willdo.app.db.engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(Conflict, match="newer willdo"):
        migrate(willdo.app.db.engine, willdo.home.backups)


def test_an_upgrade_on_sqlite_keeps_a_copy_of_what_was_there(tmp_path):
    engine = connect(f"sqlite:///{tmp_path}/willdo.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")

    migrate(engine, tmp_path / "backups")

    copy = connect(f"sqlite:///{tmp_path}/backups/before-upgrading-0001.db")
    assert sa.inspect(engine).has_table("nodes")
    assert sa.inspect(copy).has_table("runs") and not sa.inspect(copy).has_table("nodes")


def test_a_damaged_file_is_told_with_its_mend(tmp_path):
    (tmp_path / "willdo.db").write_text("Not a database. " * 100)

    with pytest.raises(StoreDown, match="willdo restore"):
        migrate(connect(f"sqlite:///{tmp_path}/willdo.db"), tmp_path)
