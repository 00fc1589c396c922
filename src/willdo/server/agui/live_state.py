"""The shared state that one stream has given its client, and keeping it up to date."""

from willdo.core.values import JsonObject
from willdo.runs.chat import ChatInput, exchange_state
from willdo.runs.jobs import JOBS_IN_STATE, active_jobs
from willdo.server.agui.rendering import Rendering
from willdo.store import people, threads
from willdo.store.database import Database, Tx


class LiveState:
    def __init__(self, db: Database, said: ChatInput) -> None:
        self.given: JsonObject = {}
        self._db = db
        self._owner = said.owner
        self._thread_id = said.thread_id

    def begin(self, tx: Tx, said: ChatInput) -> None:
        self.given = exchange_state(tx, said) | {"jobs": self._jobs(tx)}

    async def update(self, out: Rendering) -> None:
        changed = {
            key: value
            for key, value in (await self._db.read(self._latest)).items()
            if value != self.given[key]
        }
        self.given |= changed
        if "notes" in changed:
            state = {key: value for key, value in self.given.items() if key != "jobs"}
            await self._db.write(threads.change, self._owner, self._thread_id, state=state)
        for key, value in changed.items():
            out.change_state(f"/{key}", value)

    def _latest(self, tx: Tx) -> JsonObject:
        """Never the preferences, which the person may be editing."""
        return {"notes": people.get(tx, self._owner).notes, "jobs": self._jobs(tx)}

    def _jobs(self, tx: Tx) -> list[JsonObject]:
        return [
            job.model_dump(mode="json", exclude_none=True)
            for job in active_jobs(tx, self._owner, JOBS_IN_STATE)
        ]
