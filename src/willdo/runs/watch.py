"""Following a run from outside: its events as they come, and where it stands whenever that changes."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from willdo.core.calls import QuestionKind
from willdo.core.events import Event
from willdo.store import questions, runs
from willdo.store.database import Database, Tx
from willdo.store.questions import Question
from willdo.store.runs import Run, RunStatus

QUIET_SECONDS = 15
WatcherEvent: TypeAlias = Event | str
"""An event of the run, or a word that the watcher put in among them to wake itself."""


@dataclass(frozen=True)
class RunState:
    run: Run
    questions: list[Question]
    """The open ones, oldest first."""

    @property
    def status(self) -> RunStatus:
        """A call that holds on for an answer keeps its run active, though to the person it is waiting."""
        is_held = any(question.kind is QuestionKind.ELICITATION for question in self.questions)
        return RunStatus.WAITING if is_held else self.run.status

    @property
    def is_at_rest(self) -> bool:
        return self.status not in (RunStatus.QUEUED, RunStatus.RUNNING)


def run_state(tx: Tx, owner: str, run_id: str) -> RunState:
    run = runs.get(tx, owner, run_id)
    return RunState(run, [] if run.finished_at else questions.open_in(tx, [run_id]))


class RunWatcher:
    def __init__(
        self, db: Database, owner: str, run_id: str, so_far: list[Event], looked: Callable[[Run], None]
    ) -> None:
        self._db = db
        self._owner = owner
        self._run_id = run_id
        self._heard: list[WatcherEvent] = [*so_far]
        self._looked = looked
        self._must_look = True
        self._news = asyncio.Event()
        self._news.set()

    def hear(self, event: WatcherEvent | None) -> None:
        """As everywhere on the bus, `None` says to look at the database."""
        if event is None:
            self._must_look = True
        else:
            self._heard.append(event)
        self._news.set()

    async def next(self) -> tuple[list[WatcherEvent], RunState | None]:
        """All that has happened since the last time. After a quiet spell it looks at the run regardless."""
        if not self._news.is_set():
            timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self.hear, None)
            try:
                await self._news.wait()
            finally:
                timer.cancel()
        self._news.clear()
        must_look, self._must_look = self._must_look, False
        now = await self._db.read(run_state, self._owner, self._run_id) if must_look else None
        if now:
            self._looked(now.run)
        # Taken after the look, so that a run which has ended has had all its events heard.
        heard, self._heard = self._heard, []
        return heard, now
