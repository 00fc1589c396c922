"""DBOS, which starts a leg of a run once and starts it again after a crash."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from willdo.store.database import Database

if TYPE_CHECKING:
    from dbos import DBOS, DBOSConfig

# DBOS recovers only workflows of its own version, which by default is a hash of the source. A leg has no
# steps, since the journal holds its progress, so every release can finish any other's.
_VERSION = "1"
_FORGOTTEN_AT_ONCE = 200


class Engine:
    def __init__(self, db: Database, sqlite_file: Path, node: str) -> None:
        self._db = db
        self._sqlite_file = sqlite_file
        self._node = node
        self._leg: Any = None

    def prepare(self, drive: Callable[[str, int], Awaitable[None]]) -> None:
        """DBOS is a quarter of a start, so it waits for the first workflow. On Postgres it may be refused
        its schema, which is better told at once."""
        self._drive = drive
        if not self._db.is_sqlite:
            self._launched()

    async def start(self, run_id: str, number: int) -> None:
        if not self._leg:
            await asyncio.to_thread(import_module, "dbos")  # On the loop, it would pause every stream.
        from dbos import SetWorkflowID

        dbos = self._launched()
        with SetWorkflowID(_workflow_id(run_id, number)):
            await dbos.start_workflow_async(self._leg, run_id, number)

    async def will_drive(self, run_id: str, number: int) -> bool:
        workflow = await self._launched().get_workflow_status_async(_workflow_id(run_id, number))
        return workflow is not None and workflow.status in ("PENDING", "ENQUEUED")

    async def forget(self, before: datetime) -> None:
        """By age alone, since a run may have gone with its thread or its person. It never loads DBOS."""
        while self._leg and (ids := await self._begun_before(before)):
            await self._launched().delete_workflows_async(ids)

    def shut_down(self) -> None:
        if self._leg:
            self._launched().destroy(destroy_registry=True)
            # DBOS had made its own threads the loop's default, and has now ended them.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())

    async def _begun_before(self, moment: datetime) -> list[str]:
        old = await self._launched().list_workflows_async(
            end_time=moment.isoformat(), limit=_FORGOTTEN_AT_ONCE, load_input=False, load_output=False
        )
        return [workflow.workflow_id for workflow in old]

    def _launched(self) -> "type[DBOS]":
        from dbos import DBOS

        if not self._leg:
            DBOS.destroy(destroy_registry=True)  # What a launch that failed has left.
            DBOS(config=self._config())

            # The leg counts attempts itself, because it has to tell the person when it gives up.
            @DBOS.workflow(name="leg", max_recovery_attempts=None)
            async def leg(run_id: str, number: int) -> None:
                await self._drive(run_id, number)

            DBOS.launch()
            self._leg = leg
        return DBOS

    def _config(self) -> "DBOSConfig":
        from dbos import DBOSPortableJSONSerializer

        config: DBOSConfig = {
            "name": "willdo",
            "application_version": _VERSION,
            "executor_id": self._node,
            "serializer": DBOSPortableJSONSerializer(),
            "max_executor_threads": 32,
            "sys_db_pool_size": 4,
            "use_listen_notify": False,
            # No workflow waits for a message, so this only bounds how long stopping takes.
            "notification_listener_polling_interval_sec": 0.1,
            "log_level": "WARNING",
        }
        if not self._db.is_sqlite:
            return config | {"system_database_url": self._db.engine.url.render_as_string(hide_password=False)}
        # A file of its own, so that its writes never wait for ours.
        return config | {
            "system_database_url": f"sqlite:///{self._sqlite_file}",
            "db_engine_kwargs": {"creator": self._open_file, "pool_pre_ping": False},
        }

    def _open_file(self) -> sqlite3.Connection:
        """Its commits are not synced, since the run's own row is the promise and is synced.

        If a power cut loses a leg's start, the driver queues the run again. If it loses a leg's end, the leg
        is recovered and finds nothing to drive.
        """
        connection = sqlite3.connect(self._sqlite_file, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
        return connection


def _workflow_id(run_id: str, number: int) -> str:
    return f"{run_id}:{number}"
