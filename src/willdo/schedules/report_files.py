"""Reports as Markdown files in the home. One that cannot be written now is written later."""

import asyncio
import logging
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from willdo.core.home import write_private
from willdo.runs.outcome import Outcome
from willdo.store import people, reports
from willdo.store.database import Database
from willdo.store.reports import Report
from willdo.store.runs import Run

log = logging.getLogger(__name__)

RETRY_SECONDS = 60
_AT_ONCE = 50


def report_of(run: Run, outcome: Outcome, title: str, now: datetime) -> Report:
    """Under its heading, a report first says what its run left undone and what it changed."""
    answer = (run.answer or "").strip()
    heading, _, body = (answer if answer.startswith("# ") else f"# {title}\n{answer}").partition("\n")
    body = outcome.leading(body.strip("\n")) if outcome.undone or outcome.changes else body.strip("\n")
    name = "-".join(filter(None, [f"{now:%Y-%m-%d-%H%M}", _slug(title), run.id[:6]]))
    return Report(
        id=run.id,
        title=title,
        text=f"{heading}\n\n{body}\n",
        file=f"{name}.md" if run.owner == people.OWNER else f"{_slug(run.owner) or 'others'}/{name}.md",
        schedule_id=run.schedule_id or "",
        run_id=run.id,
        created_at=now,
    )


async def keep_filing(db: Database, folder: Path) -> None:
    added = asyncio.Event()
    with db.bus.listening(reports.UNFILED, lambda _: added.set()):
        while True:
            added.clear()
            is_done = await _file_all(db, folder)
            with suppress(TimeoutError):
                await asyncio.wait_for(added.wait(), None if is_done else RETRY_SECONDS)


async def _file_all(db: Database, folder: Path) -> bool:
    while waiting := await db.read(reports.unfiled, _AT_ONCE):
        for report in waiting:
            try:
                await asyncio.to_thread(write_private, folder / report.file, report.text)
            except OSError as error:
                log.warning("A report could not be written, and will be tried again: %s", error)
                return False
            await db.write(reports.mark_filed, report.id)
    return True


def _slug(words: str) -> str:
    return re.sub(r"[\W_]+", "-", words.lower())[:40].strip("-")
