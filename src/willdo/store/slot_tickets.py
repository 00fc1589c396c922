"""The queue for an endpoint's slots, across nodes. A dead node's tickets go with it. Postgres only."""

from datetime import timedelta

import sqlalchemy as sa

from willdo.store import nodes
from willdo.store.database import Tx
from willdo.store.schema import Text, Timestamp, metadata

FREED = "slot_freed"
PROMOTED_AFTER = timedelta(seconds=30)
"""Background work that has waited this long queues as if a person were waiting for it."""

table = sa.Table(
    "slot_tickets",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("node", Text, sa.ForeignKey("nodes.id", ondelete="CASCADE"), nullable=False),
    sa.Column("endpoint", Text, nullable=False),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("turn_at", Timestamp, nullable=False),
)


def try_acquire(tx: Tx, ticket: str, node: str, endpoint: str, slots: int, urgent: bool) -> bool:
    """Join the queue if need be, and take a slot if it is this ticket's turn."""
    tx.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(endpoint))))
    nodes.beat(tx, node)
    turn_at = nodes.NOW + (timedelta() if urgent else PROMOTED_AFTER)
    joining = tx.insert(table).values(id=ticket, node=node, endpoint=endpoint, held=False, turn_at=turn_at)
    tx.execute(joining.on_conflict_do_nothing())
    queue = (
        sa.select(table.c.id)
        .where(table.c.endpoint == endpoint)
        .order_by(table.c.held.desc(), table.c.turn_at)
    )
    holding = table.update().where(table.c.id == ticket, table.c.id.in_(queue.limit(slots)))
    return tx.execute(holding.values(held=True)).rowcount > 0


def release(tx: Tx, ticket: str) -> None:
    tx.execute(table.delete().where(table.c.id == ticket))
    tx.publish(FREED)
