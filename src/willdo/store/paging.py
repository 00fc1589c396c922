"""Lists that come newest first, a page at a time."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from willdo.core.values import Record
from willdo.store.database import Tx

T = TypeVar("T")
R = TypeVar("R", bound=Record)


class Page(Record, Generic[T]):
    items: list[T]
    next: str | None = None


@dataclass(frozen=True)
class PageRequest:
    cursor: int | None = None
    limit: int = 100


def page_of(
    tx: Tx, record: type[R], query: sa.Select[Any], order: sa.Column[int], part: PageRequest
) -> Page[R]:
    if part.cursor is not None:
        query = query.where(order < part.cursor)
    rows = tx.execute(query.order_by(order.desc()).limit(part.limit + 1)).all()
    shown = [row._asdict() for row in rows[: part.limit]]
    cursor = str(shown[-1][order.name]) if len(rows) > part.limit else None
    return Page(items=[record.model_validate(row) for row in shown], next=cursor)
