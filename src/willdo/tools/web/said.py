"""What the person themselves wrote in and around a run. An address found there carries nothing out."""

import sqlalchemy as sa

from willdo.core.messages import Role
from willdo.core.values import as_text
from willdo.store import messages, questions, runs
from willdo.store.database import Tx

_RECENT_MESSAGES = 50


def own_words(tx: Tx, owner: str, run_id: str) -> str:
    run = runs.get(tx, owner, run_id)
    answers = [one.answer.text or "" for one in questions.of_run(tx, run_id) if one.answer]
    # The goal of a job that came out of a chat was written by the model.
    request = "" if run.kind == "job" and run.thread_id else run.request
    written_plan = as_text(run.spec.get("task", run.spec).get("plan") or "")  # A firing has it in its task.
    return "\n".join([request, written_plan, *answers, *_said_in(tx, owner, run.thread_id)])


def _said_in(tx: Tx, owner: str, thread_id: str | None) -> list[str]:
    said = messages.table.c
    query = sa.select(said.text).where(
        said.owner == owner, said.thread_id == thread_id, said.role == Role.USER
    )
    return list(tx.execute(query.order_by(said.seq.desc()).limit(_RECENT_MESSAGES)).scalars())
