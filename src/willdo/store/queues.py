"""The two DBOS queues through which every run starts. `runs/worker.py` takes runs from them."""

from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

import sqlalchemy as sa

from willdo.store import topics
from willdo.store.database import Tx

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

APPLICATION = "willdo"
# DBOS runs only workflows of its own version, which by default is a hash of the source. This workflow has no
# steps, since the journal holds a run's progress, so any release can finish the work of another.
VERSION = "2"
WORKFLOW = "execute"


class Queue(StrEnum):
    TURNS = "turns"
    """Runs that a person waits for. It is partitioned by thread, and a thread has one run at a time."""
    BACKGROUND = "background"
    """Jobs and firings. It is partitioned by person, so that one person's backlog holds up nobody else."""


def enqueue(
    tx: Tx, queue: Queue, partition: str, position: int, run_id: str, workflow_id: str, delay: float
) -> None:
    """The workflow exists if and only if the transaction commits."""
    options: EnqueueOptions = {
        "workflow_name": WORKFLOW,
        "workflow_id": workflow_id,
        "app_version": VERSION,
        "queue_name": queue,
        "queue_partition_key": partition,
        # DBOS would order by time, which SQLite before 3.42 gives in whole seconds.
        "priority": position,
    }
    if delay:
        options["delay_seconds"] = delay
    client(tx.connection.engine).enqueue_in_transaction(tx.connection, options, run_id, workflow_id, queue)
    tx.publish(topics.TURN_QUEUED if queue is Queue.TURNS else topics.JOB_QUEUED)


def create_tables(engine: sa.Engine) -> None:
    """Create DBOS's tables in willdo's database, or bring them up to date."""
    from dbos import DBOS

    DBOS.migrate(engine.url.render_as_string(hide_password=False))


@lru_cache(maxsize=1)
def client(engine: sa.Engine) -> "DBOSClient":
    # Commands that only read the store should not pay for this import.
    from dbos import DBOSClient, DBOSPortableJSONSerializer

    return DBOSClient(
        system_database_engine=engine,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        retry_connection_errors=False,
        lazy=True,
    )
