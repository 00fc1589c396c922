"""Markdown that schedules wrote. The database has it for every node; the file is a copy."""

from datetime import datetime

import sqlalchemy as sa

from willdo.core.errors import NotFound
from willdo.core.values import Record
from willdo.store.database import Tx
from willdo.store.paging import Page, PageRequest, page_of
from willdo.store.schema import Text, Timestamp, metadata, owner_column, seq_column

UNFILED = "unfiled"
"""The topic that says a report has no file yet."""

table = sa.Table(
    "reports",
    metadata,
    seq_column(),
    sa.Column("id", Text, nullable=False, unique=True),
    owner_column(),
    sa.Column("title", Text, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("file", Text, nullable=False),
    sa.Column("filed", sa.Boolean, nullable=False),
    sa.Column("schedule_id", Text, nullable=False),
    sa.Column("run_id", Text, nullable=False),
    sa.Column("created_at", Timestamp, nullable=False),
    sa.Index("reports_by_owner", "owner", "seq"),
    sa.Index("reports_to_file", "filed", "seq"),
    sqlite_autoincrement=True,
)


class ReportSummary(Record):
    id: str
    title: str
    file: str
    """The report's path under `reports/` in the home."""
    filed: bool = False
    """Whether that file has been written yet."""
    schedule_id: str
    run_id: str
    created_at: datetime


class Report(ReportSummary):
    text: str


def add(tx: Tx, owner: str, report: Report) -> None:
    if tx.insert_new(table, owner=owner, **dict(report)):
        tx.publish(UNFILED)


def get(tx: Tx, owner: str, report_id: str) -> Report:
    if report := tx.first(Report, table.select().where(table.c.owner == owner, table.c.id == report_id)):
        return report
    raise NotFound(f"There is no report {report_id[:40]!r}. See `willdo reports`.")


def listed(tx: Tx, owner: str, part: PageRequest, schedule_id: str | None = None) -> Page[ReportSummary]:
    query = sa.select(table.c.seq, *(table.c[name] for name in ReportSummary.model_fields))
    chosen = table.c.schedule_id == schedule_id if schedule_id else sa.true()
    return page_of(tx, ReportSummary, query.where(table.c.owner == owner, chosen), table.c.seq, part)


def remove(tx: Tx, owner: str, report_id: str) -> Report:
    report = get(tx, owner, report_id)
    tx.execute(table.delete().where(table.c.id == report.id))
    return report


def unfiled(tx: Tx, limit: int) -> list[Report]:
    query = table.select().where(table.c.filed == sa.false())
    return tx.all(Report, query.order_by(table.c.seq.desc()).limit(limit))


def mark_filed(tx: Tx, report_id: str) -> None:
    tx.execute(table.update().where(table.c.id == report_id).values(filed=True))
