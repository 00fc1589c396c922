"""Runs start from DBOS's queues, and a message can wait for its turn."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.alter_column("runs", "leg", new_column_name="execution")
    op.add_column("runs", sa.Column("workflow_id", sa.Text()))
    op.add_column("runs", sa.Column("outage_since", sa.DateTime()))
    op.add_column("messages", sa.Column("queued_for", sa.Text()))
    # The server gives a workflow to each queued run that has none when it starts.
    op.execute("UPDATE runs SET status = 'queued', node = NULL WHERE status = 'running'")
