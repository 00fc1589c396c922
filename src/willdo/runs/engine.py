"""DBOS, which starts each leg of a run once and starts it again after a crash."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID

from willdo.store.database import Database

# DBOS recovers only workflows of its own version, which by default is a hash of the source. A leg has no
# steps, since the journal holds its progress, so every release can finish any other's.
_VERSION = "1"


class Engine:
    def __init__(self, db: Database, sqlite_file: Path, node: str) -> None:
        self._db = db
        self._sqlite_file = sqlite_file
        self._node = node

    async def launch(self, drive: Callable[[str, int], Awaitable[None]]) -> None:
        DBOS(config=self._config())

        # The leg counts attempts itself, because it has to tell the person when it gives up.
        @DBOS.workflow(name="leg", max_recovery_attempts=None)
        async def leg(run_id: str, number: int) -> None:
            await drive(run_id, number)

        self._leg = leg
        DBOS.launch()

    async def start(self, run_id: str, number: int) -> None:
        with SetWorkflowID(_workflow_id(run_id, number)):
            await DBOS.start_workflow_async(self._leg, run_id, number)

    async def will_drive(self, run_id: str, number: int) -> bool:
        workflow = await DBOS.get_workflow_status_async(_workflow_id(run_id, number))
        return workflow is not None and workflow.status in ("PENDING", "ENQUEUED")

    async def forget(self, legs: Mapping[str, int]) -> None:
        ids = [_workflow_id(run_id, number + 1) for run_id, count in legs.items() for number in range(count)]
        await DBOS.delete_workflows_async(ids)

    def shut_down(self) -> None:
        DBOS.destroy(destroy_registry=True)
        # DBOS had made its own threads the loop's default, and has now ended them.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())

    def _config(self) -> DBOSConfig:
        return {
            "name": "willdo",
            "application_version": _VERSION,
            "executor_id": self._node,
            "system_database_url": self._url(),
            "serializer": DBOSPortableJSONSerializer(),
            "max_executor_threads": 32,
            "sys_db_pool_size": 4,
            "use_listen_notify": False,
            # No workflow waits for a message, so this only bounds how long stopping takes.
            "notification_listener_polling_interval_sec": 0.1,
            "log_level": "WARNING",
        }

    def _url(self) -> str:
        if not self._db.is_sqlite:
            return self._db.engine.url.render_as_string(hide_password=False)
        # A file of its own, so that its writes never wait for ours. DBOS does not turn on WAL itself.
        with closing(sqlite3.connect(self._sqlite_file)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        return f"sqlite:///{self._sqlite_file}"


def _workflow_id(run_id: str, number: int) -> str:
    return f"{run_id}:{number}"
