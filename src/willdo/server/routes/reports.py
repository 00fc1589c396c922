"""The Markdown reports that schedules wrote."""

import asyncio
from contextlib import suppress
from pathlib import Path

from fastapi import APIRouter

from willdo.server.identity import Me
from willdo.server.params import Part
from willdo.store import reports
from willdo.store.database import Database
from willdo.store.paging import Page
from willdo.store.reports import Report, ReportSummary


def routes(db: Database, folder: Path) -> APIRouter:
    router = APIRouter(prefix="/api/reports", tags=["reports"])

    @router.get("")
    async def list_reports(me: Me, part: Part, schedule_id: str | None = None) -> Page[ReportSummary]:
        return await db.read(reports.listed, me.id, part, schedule_id)

    @router.get("/{report_id}")
    async def show_report(me: Me, report_id: str) -> Report:
        return await db.read(reports.get, me.id, report_id)

    @router.delete("/{report_id}", status_code=204)
    async def delete_report(me: Me, report_id: str) -> None:
        """Its file on this node goes too."""
        report = await db.write(reports.remove, me.id, report_id)
        with suppress(OSError):
            await asyncio.to_thread((folder / report.file).unlink)

    return router
