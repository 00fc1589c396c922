"""Whether each call is a write, and the text that its tool wrote."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_OWN_WRITES = (
    *("add_note", "set_notes", "memory.save", "memory.correct", "memory.forget", "workspace.write"),
    *("schedule", "change_schedule", "cancel_schedule", "reply_to_job", "cancel_job"),
)
_OWN_OTHERS = (
    *("clock.now", "results.query", "web.fetch", "web.search", "workspace.read", "workspace.list"),
    *("memory.search", "memory.search_threads", "list_schedules", "read_skill", "search_email", "read_email"),
    *("plan", "deep_think", "ask_user"),
)


def upgrade() -> None:
    op.add_column("calls", sa.Column("text", sa.Text()))
    op.add_column("calls", sa.Column("writes", sa.Boolean()))
    names = ("tool", "status", "repeatable", "writes")
    calls = sa.table("calls", *map(sa.column, names))
    # A server's repeatable tool may have been a read or an idempotent write, and the row does not say which.
    # Such a call stays null, until its run goes on and looks the tool up.
    writes = sa.case(
        (calls.c.tool.is_(None) | calls.c.tool.in_(_OWN_OTHERS), sa.false()),
        (calls.c.tool.in_(_OWN_WRITES) | (calls.c.repeatable == sa.false()), sa.true()),
        (calls.c.status == "denied", sa.true()),
    )
    op.execute(calls.update().values(writes=writes))
