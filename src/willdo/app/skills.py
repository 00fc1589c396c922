"""Skills."""

from willdo.app.parts import App
from willdo.runs.task_types import TaskType
from willdo.server.routes import skills
from willdo.skills.handler import UndoableValues
from willdo.skills.library import SkillLibrary, UndoableSkills
from willdo.skills.tools import CREATE, UPDATE, SkillTools, authoring_tools

_TASK_TYPES = (
    TaskType(CREATE, "I'll write that skill and test it. You'll see the code before it goes live."),
    TaskType(UPDATE, "I'll change that skill and test it. You'll see the changes before they go live."),
)


def wire(app: App) -> None:
    library = SkillLibrary(app.db, app.config, app.catalogue)
    app.services.append(library.running)
    app.catalogue.register(*authoring_tools(library))
    app.catalogue.add_source(SkillTools(library))
    app.runs.add_undoable(UndoableSkills(), UndoableValues())
    app.jobs.task_types.update({task_type.name: task_type for task_type in _TASK_TYPES})
    app.routers.append(skills.routes(library))
