"""Following a run to its end: through its questions, a restart of the server, and Ctrl-C."""

import json
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress

import click

from willdo.cli.api import Api, Unreachable
from willdo.cli.asking import settle
from willdo.cli.connection import reconnect
from willdo.cli.exits import Refused
from willdo.cli.outcomes import note_outcome
from willdo.cli.output import Json, has_terminal, note, wants_json
from willdo.cli.screen import LONGEST_LINE, open_screen


def follow(api: Api, run_id: str, show_plan: bool = False, cancels: bool = True) -> Json:
    """Shows the run's steps and answer. Returns it when it has ended, or waits with nobody here to ask."""
    return _RunFollower(api, run_id, show_plan).follow(cancels)


def call_line(tool: str, args: Json) -> str:
    written = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in args.items())
    return f"{tool}({', '.join(written)})"


class Follower(ABC):
    def __init__(self, api: Api, run_id: str | None) -> None:
        self.api = api
        self.run_id = run_id
        self.screen = open_screen()
        self._has_told_outcome = False

    @abstractmethod
    def watch(self) -> Json:
        """Shows one stream, and returns the run as it stands afterwards."""

    def follow(self, cancels: bool = True) -> Json:
        run = self._until_at_rest(cancels)
        self.tell_outcome(run)
        return run

    def tell_outcome(self, run: Json) -> None:
        if not self._has_told_outcome:
            self._has_told_outcome = True
            note_outcome(run)

    def _until_at_rest(self, cancels: bool) -> Json:
        try:
            while True:
                try:
                    if run := self._go_on():
                        return run
                except Unreachable:
                    if not self.run_id:
                        raise
                    self._wait_for_server()
        except (KeyboardInterrupt, click.Abort):
            if not cancels:
                raise
            note()
            return self.cancel()
        finally:
            self.screen.end_text()

    def cancel(self) -> Json:
        # It may have just ended by itself.
        with suppress(Refused):
            self.api.post(f"/api/runs/{self.run_id}/cancel")
        return self.fetch()

    def fetch(self) -> Json:
        return self.api.get(f"/api/runs/{self.run_id}")

    def _go_on(self) -> Json:
        self.screen.resume()
        try:
            run = self.watch()
        finally:
            self.screen.pause()
        if run["finished_at"] or (run["status"] == "waiting" and not has_terminal()):
            return run
        while run["questions"] and has_terminal():
            self.screen.end_text()
            settle(self.api, run["questions"][0])
            run = self.fetch()
        return None

    def _wait_for_server(self) -> None:
        note("The server has gone. Waiting for it to come back…", dim=True)
        if not reconnect(self.api):
            raise Unreachable(
                "willdo has not come back. The run is kept, and goes on when it does: "
                f"`willdo runs show {self.run_id} --follow`."
            )


class _RunFollower(Follower):
    def __init__(self, api: Api, run_id: str, show_plan: bool) -> None:
        super().__init__(api, run_id)
        self._show_plan = show_plan
        self._lines: dict[str, str] = {}
        self._calls_done: Counter[str] = Counter()
        self._streams_answer = False
        self._has_streamed = False

    def watch(self) -> Json:
        self.screen.begin("answer")
        run = None
        for name, data in self.api.events("GET", f"/api/runs/{self.run_id}/events"):
            run = data if name == "run" else run
            self._render(name, data)
        if not run or run["status"] in ("queued", "running"):
            raise Unreachable("The stream was cut.")
        if (
            run["finished_at"]
            and not self._has_streamed
            and (run["undone"] or run["changes"] or run["rehearsal"])
        ):
            self.screen.pause()
            self.tell_outcome(run)
            self.screen.resume()
        # The answer of a dry run is its plan.
        if run["answer"] and run["answer"] != run["plan_lines"] and not wants_json():
            self._answer(run)
        return run

    def _answer(self, run: Json) -> None:
        """A tool's own text is no Markdown, and would lose the underscores of `__init__.py` as such."""
        if not sys.stdout.isatty() and not self._has_streamed and run["kind"] != "job":
            self.screen.block(re.sub(r"(?ms)^```json\n(.*?)\n```$", r"\1", run["answer"]))
        elif run["usage"]["model_calls"] or self._has_streamed or run["answer"].startswith("```"):
            self.screen.begin("answer")
            self.screen.write(run["answer"])
        else:
            self.screen.block(run["answer"])

    def _render(self, name: str, data: Json) -> None:
        match name:
            case "run":
                # A job's text is its thinking aloud, round after round. Only its last word is its answer.
                self._streams_answer = data["kind"] == "plan"
                self._plan(data["steps"])
                for call in data["trajectory"]:
                    self._call(call)
            case "plan":
                self._plan(data["steps"])
            case "step":
                self._step(data["id"], data["status"])
            case "call":
                self._call(data)
                self._count(data)
            case "text" if self._streams_answer:
                self._has_streamed = True
                self.screen.write(data)

    def _plan(self, steps: list[Json]) -> None:
        lines = {step["id"]: step["line"] for step in steps}
        if self._show_plan and lines and lines != self._lines:
            self.screen.block("\n".join(lines.values()) + "\n")
        self._lines = lines or self._lines
        for step in steps:
            self._step(step["id"], step["status"])

    def _step(self, step: str, status: str) -> None:
        self.screen.work(step, status, self._lines.get(step, step))

    def _call(self, call: Json) -> None:
        if call["tool"] and call["step"] not in self._lines:
            self.screen.work(
                call["key"], call["status"], call_line(call["tool"], call["args"])[:LONGEST_LINE]
            )

    def _count(self, call: Json) -> None:
        """How far a fan-out has got."""
        step = call["step"]
        if call["status"] == "done" and step in self.screen.working:
            self._calls_done[step] += 1
            self.screen.work(
                step, "running", f"({self._calls_done[step]} done) {self._lines.get(step, step)}"
            )
