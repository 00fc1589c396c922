"""One turn of a chat, over AG-UI."""

import json
import secrets
import time
from contextlib import suppress
from pathlib import Path

import click

from willdo.cli.api import Api
from willdo.cli.following import Follower, call_line
from willdo.cli.ids import pick
from willdo.cli.output import Json, one_line
from willdo.core.errors import NotFound

_THREADS_SEARCHED = 500
_REJOIN_SECONDS = 0.2
_UNDONE = "willdo-undone-"
"""Begins the id of the message about undone writes. The terminal tells those on standard error."""

continue_option = click.option(
    "-c", "--continue", "latest", is_flag=True, help="Go on with the latest thread."
)
thread_option = click.option("--thread", metavar="ID", help="Go on with this thread.")


def take_turn(api: Api, thread_id: str, text: str, typed: str | None = None) -> Json:
    """Shows the reply as it comes, and returns the turn's run."""
    return _Turn(api, thread_id, text, typed).follow()


def choose_thread(api: Api, latest: bool = False, typed: str | None = None) -> str:
    """A new one, unless the person has asked to go on with one."""
    if typed:
        return str(pick(typed, api.items("/api/threads", _THREADS_SEARCHED), "thread")["id"])
    if not latest:
        return secrets.token_hex(6)
    if not (threads := api.items("/api/threads", 1)):
        raise NotFound("There is no thread to go on with yet. Leave out --continue.")
    return str(threads[0]["id"])


class _Turn(Follower):
    def __init__(self, api: Api, thread_id: str, text: str, typed: str | None) -> None:
        super().__init__(api, None)
        self._thread_id = thread_id
        self._typed = typed
        self._said = {"id": secrets.token_hex(8), "role": "user", "content": text}
        self._calls: dict[str, tuple[str, str]] = {}
        self._steps: list[Json] = []

    def watch(self) -> Json:
        """A request with no message loads the thread and joins its turn."""
        is_first = self.run_id is None
        body = {
            "threadId": self._thread_id,
            "runId": secrets.token_hex(8),
            "messages": [self._said] * is_first,
            "forwardedProps": {"typed": self._typed},
            "context": [{"description": "The terminal's current folder", "value": str(Path.cwd())}],
        }
        for _, event in self.api.events("POST", "/agui", body):
            self._render(event)
        run = self.fetch()
        if run["finished_at"] and not is_first:
            # It may have ended while nobody watched. Following it to its end marks its notice as read.
            list(self.api.events("GET", f"/api/runs/{self.run_id}/events"))
        elif run["status"] in ("queued", "running"):
            time.sleep(_REJOIN_SECONDS)
        return run

    def cancel(self) -> Json:
        if not self.run_id:
            turns = self.api.items("/api/runs", 1, thread_id=self._thread_id, background=False, active=True)
            if not turns:
                raise click.Abort
            self.run_id = turns[0]["id"]
        return super().cancel()

    def _render(self, event: Json) -> None:
        match event["type"]:
            case "RUN_STARTED":
                self.run_id = self.run_id or event["metadata"]["willdoRunId"]
            case "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" if event["messageId"].startswith(_UNDONE):
                pass
            case "TEXT_MESSAGE_START":
                self.screen.begin(event["messageId"])
            case "TEXT_MESSAGE_CONTENT":
                self.screen.write(event["delta"])
            case "REASONING_START" | "REASONING_END":
                self.screen.work("", "running" if event["type"].endswith("START") else "over", "Thinking")
            case "TOOL_CALL_START":
                self._calls[event["toolCallId"]] = (event["toolCallName"], "")
            case "TOOL_CALL_ARGS":
                self._called(event["toolCallId"], self._calls[event["toolCallId"]][0], event["delta"])
            case "TOOL_CALL_RESULT":
                self._returned(event["toolCallId"], event["content"])
            case "STATE_SNAPSHOT" if "plan" in event["snapshot"]:
                self._changed("/plan", event["snapshot"]["plan"])
            case "STATE_DELTA":
                for change in event["delta"]:
                    self._changed(change["path"], change["value"])
            case "MESSAGES_SNAPSHOT":
                self._catch_up(event["messages"])

    def _catch_up(self, messages: list[Json]) -> None:
        ids = [message["id"] for message in messages]
        for message in messages[ids.index(self._said["id"]) + 1 :] if self._said["id"] in ids else ():
            if message["role"] == "tool":
                self._returned(message["toolCallId"], message["content"])
            elif message["role"] == "assistant" and not message["id"].startswith(_UNDONE):
                self.screen.begin(message["id"])
                self.screen.write(message.get("content") or "")
                for call in message.get("toolCalls") or ():
                    self._called(call["id"], call["function"]["name"], call["function"]["arguments"])

    def _called(self, call_id: str, tool: str, args: str) -> None:
        line = tool
        with suppress(ValueError):
            line = call_line(tool, json.loads(args))
        self._calls[call_id] = (tool, line)
        self.screen.work(call_id, "running", line)

    def _returned(self, call_id: str, result: str) -> None:
        _, line = self._calls.get(call_id, ("", ""))
        self.screen.work(call_id, "returned", f"{one_line(line, 70)} → {_gist(result)}")

    def _changed(self, path: str, value: Json) -> None:
        match path.split("/")[1:]:
            case ["plan"]:
                self._steps = value["steps"]
                for step in self._steps:
                    self.screen.work(step["id"], step["status"], step["line"])
            case ["plan", "steps", place, "status"]:
                step = self._steps[int(place)]
                self.screen.work(step["id"], value, step["line"])


def _gist(result: str) -> str:
    """A result that is worded for the person is shown by its first line. The reply has the rest."""
    with suppress(ValueError, RecursionError):
        match json.loads(result):
            case {"message": str(message)}:
                return message.strip().partition("\n")[0]
    return result
