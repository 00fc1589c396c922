"""The tools that need no server. Their wording is in every prompt, so it is terse."""

from willdo.core.home import Home
from willdo.store.database import Database
from willdo.tools.builtin.clock import NOW
from willdo.tools.builtin.stored_results import QUERY
from willdo.tools.builtin.workspace import Workspace
from willdo.tools.tool import Tool


def builtin_tools(home: Home, db: Database) -> list[Tool]:
    return [NOW, *Workspace(home.workspace).tools(db), QUERY]
