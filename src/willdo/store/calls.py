"""A run's calls: one row for each key, written before the call is made."""

from collections.abc import Collection

import sqlalchemy as sa

from willdo.core.calls import TEXT_SUFFIX, Call, CallStatus
from willdo.core.errors import NotFound
from willdo.core.values import Json
from willdo.store.database import Tx
from willdo.store.schema import JsonText, Text, Timestamp, metadata, owner_column, run_column, seq_column

table = sa.Table(
    "calls",
    metadata,
    seq_column(),
    sa.Column("id", Text, nullable=False, unique=True),
    owner_column(),
    run_column(),
    sa.Column("key", Text, nullable=False),
    sa.Column("step", Text, nullable=False),
    sa.Column("tool", Text),
    sa.Column("args", JsonText, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("result", JsonText),
    sa.Column("error", Text),
    sa.Column("started_at", Timestamp),
    sa.Column("duration_ms", sa.BigInteger),
    sa.Column("sends", sa.Integer, nullable=False),
    sa.Column("repeatable", sa.Boolean, nullable=False),
    sa.Column("text", Text),
    sa.Column("writes", sa.Boolean),
    sa.UniqueConstraint("run_id", "key", name="one_call_per_key"),
)


class StoredCall(Call):
    sends: int = 0
    """How often the call has been sent to its tool."""
    repeatable: bool = True
    """Whether the tool was safe to repeat when it was called. The tool may be gone after a restart."""

    @property
    def is_in_doubt(self) -> bool:
        return not self.repeatable and self.status in (CallStatus.RUNNING, CallStatus.UNKNOWN)


def save(tx: Tx, owner: str, run_id: str, call: StoredCall) -> None:
    tx.put(table, ("run_id", "key"), owner=owner, run_id=run_id, **dict(call))


def of_run(tx: Tx, run_id: str) -> list[StoredCall]:
    return tx.all(StoredCall, table.select().where(table.c.run_id == run_id).order_by(table.c.seq))


def without_results(tx: Tx, run_ids: Collection[str]) -> dict[str, list[StoredCall]]:
    """Each run's calls in order, without the results and texts, which may be large."""
    columns = [column for column in table.c if column.name not in ("result", "text")]
    found: dict[str, list[StoredCall]] = {run_id: [] for run_id in run_ids}
    for row in tx.execute(sa.select(*columns).where(table.c.run_id.in_(run_ids)).order_by(table.c.seq)):
        found[row.run_id].append(StoredCall.model_validate(row._asdict()))
    return found


def result(tx: Tx, owner: str, call_id: str) -> Json:
    column = table.c.text if call_id.endswith(TEXT_SUFFIX) else table.c.result
    is_the_call = (table.c.owner == owner) & (table.c.id == call_id.removesuffix(TEXT_SUFFIX))
    row = tx.execute(sa.select(column).where(is_the_call)).first()
    if row is None:
        raise NotFound(f"There is no stored result {call_id[:40]!r}. Use the id that came with the excerpt.")
    return row[0]


def close_open(tx: Tx, run_id: str) -> None:
    """Give the calls that a run leaves behind their last status."""
    of_the_run = table.update().where(table.c.run_id == run_id)
    in_flight = of_the_run.where(table.c.status == CallStatus.RUNNING)
    doubt = "The run ended while this call was out. It may or may not have had its effect."
    has_effect = ~table.c.repeatable | (table.c.writes == sa.true())
    tx.execute(in_flight.where(has_effect).values(status=CallStatus.UNKNOWN, error=doubt))
    unfinished = of_the_run.where(table.c.status.in_([CallStatus.RUNNING, CallStatus.WAITING]))
    tx.execute(unfinished.values(status=CallStatus.SKIPPED, error="The run ended first."))
