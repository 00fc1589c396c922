"""Column types that behave alike on SQLite and Postgres."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


class Text(sa.TypeDecorator[str]):
    """Text. Postgres cannot hold NUL, and neither database holds half a surrogate pair."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class JsonText(sa.TypeDecorator[Any]):
    """Any JSON value, with its keys in their own order."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else _to_json(value).encode(errors="replace").decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Timestamp(sa.TypeDecorator[datetime]):
    """An instant, stored in UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def seq_column() -> sa.Column[int]:
    return sa.Column("seq", Serial, primary_key=True)


def owner_column(primary_key: bool = False) -> sa.Column[str]:
    """Removing a person removes all that they own."""
    person = sa.ForeignKey("people.id", ondelete="CASCADE")
    return sa.Column("owner", Text, person, nullable=False, primary_key=primary_key)


def run_column(primary_key: bool = False) -> sa.Column[str]:
    run = sa.ForeignKey("runs.id", ondelete="CASCADE")
    return sa.Column("run_id", Text, run, nullable=False, primary_key=primary_key)
