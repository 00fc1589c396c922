"""Copies every row from one database to another of the same revision, of either kind."""

import pkgutil
from importlib import import_module

import sqlalchemy as sa

from willdo import store
from willdo.store.schema import metadata

_ROWS_AT_ONCE = 100
OF_RUNNING_NODES = ("nodes", "slot_tickets", "leases", "shared_files")


def all_tables() -> list[sa.Table]:
    """Those that others refer to come first."""
    for module in pkgutil.iter_modules(store.__path__):
        import_module(f"{store.__name__}.{module.name}")
    return metadata.sorted_tables


def replace_rows(source: sa.Connection, target: sa.Connection) -> None:
    for table in reversed(all_tables()):
        target.execute(table.delete())
    for table in all_tables():
        if table.name not in OF_RUNNING_NODES:
            every_row = table.select().execution_options(yield_per=_ROWS_AT_ONCE)
            for rows in source.execute(every_row).mappings().partitions():
                target.execute(table.insert(), [dict(row) for row in rows])
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(serial), 1))))
