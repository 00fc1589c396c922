"""What the end of a firing's run means for its schedule, and whether the person hears of it."""

import re

from willdo.core.clock import find_zone
from willdo.core.config import Config
from willdo.core.values import shorten
from willdo.runs.handler import notify
from willdo.runs.outcome import Outcome, has_answered, outcome_of
from willdo.schedules.claims import FiringSpec, passed_over
from willdo.schedules.report_files import report_of
from willdo.schedules.views import zone_of
from willdo.store import firings, reports, schedules, threads
from willdo.store.database import Tx
from willdo.store.firings import FiringStatus
from willdo.store.reports import Report
from willdo.store.runs import Run, RunStatus
from willdo.store.schedules import DeliveryTarget, Notify, Schedule, ScheduleStatus, ScheduleTask

UNCHANGED = "unchanged"
SILENT = "silent"
_OPENING_CHARACTERS = 400
_IDS = re.compile(r"\b[0-9a-f]{12,}\b")


def record_outcome(tx: Tx, run: Run, config: Config) -> None:
    """Called in the transaction that ends the run."""
    if not (schedule := schedules.find(tx, run.owner, run.schedule_id or "", lock=True)):
        return
    spec, outcome = FiringSpec.model_validate(run.spec), outcome_of(tx, run.id)
    _close_firing(tx, run, spec, outcome)
    schedule = schedules.change(tx, schedule, run_id=None)
    has_news = has_answered(run) and run.reason not in (UNCHANGED, SILENT)
    report = None
    if has_news and spec.task.target is DeliveryTarget.REPORT:
        now = tx.now.astimezone(find_zone(zone_of(tx, run.owner, config)))
        report = report_of(run, outcome, spec.task.title, now)
        reports.add(tx, run.owner, report)
    if run.status is RunStatus.FAILED:
        _failed(tx, run, schedule, config.settings.schedules.failures_to_pause, report)
    elif run.status is RunStatus.DONE:
        schedules.change(tx, schedule, failures=0, error=None)
        if has_news:
            _deliver(tx, run, spec.task, report)
    elif outcome.undone or outcome.changes:
        _tell(tx, run, f"Cancelled: {spec.task.title}")


def _tell(tx: Tx, run: Run, text: str, seen: bool = False, report: str | None = None) -> None:
    """Under its heading, the notice says whether the firing was late, and how many due times it covers."""
    spec, (heading, _, body) = FiringSpec.model_validate(run.spec), text.partition("\n\n")
    timing = " ".join(filter(None, [spec.lateness, passed_over(tx, run.schedule_id or "", spec.due)]))
    notify(tx, run, "\n\n".join(filter(None, [heading, timing, body])), seen=seen, report=report)


def _close_firing(tx: Tx, run: Run, spec: FiringSpec, outcome: Outcome) -> None:
    schedule_id = run.schedule_id or ""
    status = FiringStatus.UNCHANGED if run.reason == UNCHANGED else FiringStatus(run.status)
    if run.status is not RunStatus.DONE:
        note = outcome.leading(run.error) if outcome.undone or outcome.changes else run.error
        firings.change(tx, schedule_id, spec.due, status=status, note=note and shorten(note, 500), kept=None)
        return
    if replaced := firings.last_kept(tx, schedule_id):
        firings.change(tx, schedule_id, replaced.due, kept=None)
    firings.change(tx, schedule_id, spec.due, status=status, **{"note": run.answer} if run.reason else {})


def _failed(tx: Tx, run: Run, schedule: Schedule, failures_to_pause: int, report: Report | None) -> None:
    """A failure is told whatever the schedule says about notifying, but the same one only once."""
    failures, error = schedule.failures + 1, run.error or "It gave no cause."
    is_news = _IDS.sub("", error) != _IDS.sub("", schedule.error or "")
    schedule = schedules.change(tx, schedule, failures=failures, error=error)
    if failures >= failures_to_pause and schedule.status is ScheduleStatus.ACTIVE:
        schedules.change(tx, schedule, status=ScheduleStatus.PAUSED)
        fix = f"When that is fixed, run `willdo schedules resume {schedule.id}`."
        heading = f"Failed {failures} times in a row, and now paused: {schedule.task.title}"
        _tell(tx, run, f"{heading}\n\n{error}\n\n{fix}", report=report.id if report else None)
    elif is_news:
        parts = [f"Failed: {schedule.task.title}", error, _answer_in_notice(run, report)]
        _tell(tx, run, "\n\n".join(filter(None, parts)), report=report.id if report else None)


def _deliver(tx: Tx, run: Run, task: ScheduleTask, report: Report | None) -> None:
    answer, is_told = _answer_in_notice(run, report) or "Done.", task.notify is not Notify.NEVER
    if task.continues and run.thread_id:
        threads.add(tx, run.owner, run.thread_id, task.title)
    if is_told or task.continues:
        _tell(tx, run, f"{task.title}\n\n{answer}", seen=not is_told, report=report.id if report else None)


def _answer_in_notice(run: Run, report: Report | None) -> str | None:
    if not report:
        return run.answer
    opening = shorten(run.answer or "Done.", _OPENING_CHARACTERS)
    return f"{opening}\n\nThe report: `willdo reports show {report.id}`"
