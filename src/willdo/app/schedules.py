"""Schedules."""

from willdo.app.parts import App
from willdo.schedules.confirming import Confirmations
from willdo.schedules.firing_runs import FiringRuns
from willdo.schedules.grants import withdraw_grants
from willdo.schedules.report_files import keep_filing
from willdo.schedules.service import Schedules
from willdo.schedules.ticker import keep_pruning, keep_ticking
from willdo.schedules.tools import reminder_shortcut, schedule_tools
from willdo.schedules.zone_changes import ZoneChanges
from willdo.server.routes import reports, schedules


def wire(app: App) -> None:
    service = Schedules(app.runs, app.config, app.catalogue, app.router, app.prompts)
    zone_changes = ZoneChanges(service, app.runs)
    app.zone_listeners.append(zone_changes.offer)
    app.kinds.update(
        {
            kind.name: kind
            for kind in (FiringRuns(app.db, app.config, app.jobs), Confirmations(), zone_changes)
        }
    )
    app.catalogue.register(*schedule_tools(service))
    app.runs.add_undoable(service.undoable)
    app.mcp.on_removal = lambda server: app.db.write_retrying(withdraw_grants, server)
    app.turns.shortcuts.append(reminder_shortcut(lambda: app.router.configured))
    app.loops += [
        lambda: keep_ticking(app.runs, app.config),
        lambda: keep_pruning(app.db, app.config),
        lambda: keep_filing(app.db, app.home.reports),
    ]
    app.routers += [schedules.routes(service), reports.routes(app.db, app.home.reports)]
