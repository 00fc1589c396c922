"""Counts over everyone's rows, for metrics."""

from dataclasses import dataclass

import sqlalchemy as sa

from willdo.store import questions, runs, usage
from willdo.store.database import Tx

_SIDES = ("input", "output")


@dataclass(frozen=True)
class Totals:
    runs: dict[str, int]
    """The number of active runs, by status."""
    questions: int
    tokens: dict[tuple[str, str], int]
    """The number of tokens, by model and by input or output."""


def count(tx: Tx) -> Totals:
    status, spent = runs.table.c.status, usage.table.c
    active = dict.fromkeys(["queued", "running", "waiting"], 0)
    by_status = sa.select(status, sa.func.count().label("total")).where(status.in_(active)).group_by(status)
    unanswered = sa.select(sa.func.count()).where(questions.table.c.closed_at.is_(None))
    sums = [sa.func.sum(spent[f"{side}_tokens"]).label(side) for side in _SIDES]
    by_model = tx.execute(sa.select(spent.model, *sums).group_by(spent.model)).mappings()
    return Totals(
        tokens={(row["model"], side): int(row[side]) for row in by_model for side in _SIDES},
        runs=active | {row.status: row.total for row in tx.execute(by_status)},
        questions=tx.execute(unanswered).scalar_one(),
    )
