"""Chat, plans and jobs."""

from willdo.agent.notes import UndoableNotes, note_tools
from willdo.app.parts import App
from willdo.plans import plan_tool
from willdo.runs.job_tools import job_tools
from willdo.runs.pruning import keep_pruning
from willdo.server.agui import exchange
from willdo.server.routes import events, inbox, me, questions, runs, sign_in, status, threads, tools
from willdo.tools.builtin import builtin_tools, find_tools
from willdo.tools.workspace import Workspace


def wire(app: App) -> None:
    app.kinds.update({kind.name: kind for kind in (app.turns, app.jobs, app.plans)})
    app.catalogue.register(
        *note_tools(app.db),
        plan_tool(app.plans.briefing),
        *job_tools(app.jobs, app.runs),
        *builtin_tools(app.home, app.db),
        find_tools(app.catalogue),
    )
    app.runs.add_undoable(UndoableNotes(), Workspace(app.home.workspace))
    app.catalogue.add_source(app.mcp)
    app.loops.append(lambda: keep_pruning(app.db, app.runs.driver.engine, app.config))
    app.routers += [
        exchange.routes(app.runs),
        status.routes(app.db, app.config, app.router),
        runs.routes(app.runs, app.plans, app.jobs, app.router),
        questions.routes(app.runs),
        threads.routes(app.runs),
        inbox.routes(app.db),
        events.routes(app.db),
        me.routes(app.db, app.config, app.zones),
        tools.routes(app.catalogue, app.config),
        sign_in.routes(app.db, app.config.settings.server),
    ]
