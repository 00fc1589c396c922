"""Memory."""

from functools import partial

from willdo.app.parts import App
from willdo.memory.facts import UndoableMemories, memory_tools, relevant_memories
from willdo.server.routes import memories, traces


def wire(app: App) -> None:
    app.catalogue.register(*memory_tools(app.db))
    app.runs.add_undoable(UndoableMemories())
    app.sections.append(partial(relevant_memories, app.db, app.config))
    app.routers += [memories.routes(app.db), traces.routes(app.runs)]
