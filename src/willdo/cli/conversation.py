"""An interactive chat: a prompt with history, above which news is shown as it comes."""

import threading
import time
from contextlib import suppress

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings

from willdo.cli.api import Api, Unreachable
from willdo.cli.asking import settle
from willdo.cli.connection import connect, running
from willdo.cli.notices import show_unread
from willdo.cli.outcomes import explain
from willdo.cli.output import note, one_line
from willdo.cli.turns import choose_thread, take_turn
from willdo.core.errors import WilldoError

_HELP = """\
Enter sends, and Alt-Enter starts a new line. Ctrl-C stops a reply, and Ctrl-D leaves.
/new starts a new thread. /answer goes through the open questions. /exit leaves."""
_RECALLED_MESSAGES = 4
_TURNS_IN_HISTORY = 100


class Conversation:
    def __init__(self, api: Api, thread_id: str) -> None:
        self._api = api
        self._thread_id = thread_id
        self._told: set[str] = set()
        self._session: PromptSession[str] = PromptSession(history=_history(api), key_bindings=_keys())

    def hold(self) -> None:
        note(_HELP, dim=True)
        self._recall()
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            try:
                self._show_news()
                text = self._session.prompt([("bold ansicyan", "\n> ")]).strip()
                if text in ("/exit", "/quit"):
                    return
                self._act(text)
            except EOFError:
                return
            except (KeyboardInterrupt, click.Abort):
                continue
            except WilldoError as error:
                note(error, fg="red")

    def _act(self, text: str) -> None:
        if not text:
            return
        # The server may have been stopped or moved since the last turn.
        self._api = running() or connect()
        if text == "/new":
            self._thread_id = choose_thread(self._api)
            note("This is a new thread.", dim=True)
        elif text == "/answer":
            while questions := self._api.items("/api/questions"):
                settle(self._api, questions[-1])
            note("No question is open.", dim=True)
        elif text[0] == "/" and text[1:].isalpha():
            note(_HELP, dim=True)
        else:
            explain(take_turn(self._api, self._thread_id, text))

    def _recall(self) -> None:
        """Where a thread that goes on had got to. A new one is not found."""
        with suppress(WilldoError):
            messages = self._api.items(f"/api/threads/{self._thread_id}/messages", _RECALLED_MESSAGES)
            for message in reversed(messages):
                if message["role"] != "tool" and message["text"]:
                    note(("\n> " if message["role"] == "user" else "") + one_line(message["text"], 500))
                for line in message["outcome"] or ():
                    note(line["text"].replace("`", ""), dim=True)

    def _show_news(self) -> None:
        with suppress(Unreachable):
            if not (api := running()):
                return
            show_unread(api)
            new = [one for one in api.items("/api/questions", 20) if one["id"] not in self._told]
            for question in reversed(new):
                self._told.add(question["id"])
                note(f"? {one_line(question['text'], 500)} (/answer)", fg="yellow")

    def _listen(self) -> None:
        """News that comes during a turn waits for the next prompt."""
        while True:
            with suppress(WilldoError):
                for name, data in api.events("GET", "/api/events") if (api := running()) else ():
                    has_news = name == "notice" or (name == "questions" and data["count"])
                    if has_news and (loop := self._session.app.loop):
                        with suppress(RuntimeError):
                            loop.call_soon_threadsafe(self._interject, context=self._session.app.context)
            time.sleep(2)

    def _interject(self) -> None:
        run_in_terminal(self._show_news)


def _history(api: Api) -> InMemoryHistory:
    """From the server and in no file, so that a thread which is deleted takes its words with it."""
    turns = api.items("/api/runs", _TURNS_IN_HISTORY, kind="turn", brief=True)
    return InMemoryHistory([turn["request"] for turn in reversed(turns) if turn["request"]])


def _keys() -> KeyBindings:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    return keys
