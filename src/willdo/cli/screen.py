"""Where a run is shown as it goes: its work on standard error, and its words on standard output."""

import sys

from willdo.cli.output import note, one_line, say, wants_json

MARKS = {
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "denied": ("✗", "yellow"),
    "unknown": ("?", "yellow"),
    "skipped": ("-", "yellow"),
    "returned": ("•", "cyan"),
}
LONGEST_LINE = 300


def open_screen() -> "Screen":
    if wants_json() or not (sys.stdout.isatty() and sys.stderr.isatty()):
        return Screen()
    from willdo.cli.live import LiveScreen

    return LiveScreen()


class Screen:
    """For pipes and files. A stream that reconnects repeats itself, and nothing is shown twice."""

    def __init__(self) -> None:
        self.working: dict[str, str] = {}
        self._ended: dict[str, tuple[str, str]] = {}
        self._shown: dict[str, str] = {}
        self._message = ""
        self._place = 0
        self._is_mid_line = False

    def work(self, key: str, status: str, text: str) -> None:
        """A step or a call gets a line when it ends."""
        if status == "running":
            self.working[key] = text
            return
        self.working.pop(key, None)
        if status in MARKS and self._ended.get(key) != (status, text):
            self._ended[key] = (status, text)
            self.end_text()
            self._line(*MARKS[status], one_line(text, LONGEST_LINE))

    def begin(self, message: str) -> None:
        """What is written next is this message, from its start."""
        self._message, self._place = message, 0

    def write(self, delta: str) -> None:
        shown = self._shown.get(self._message, "")
        repeated = shown[self._place : self._place + len(delta)]
        if not delta.startswith(repeated):
            # The model was asked again after a restart, and is saying something else.
            shown, repeated, delta, self._place = "", "", shown[: self._place] + delta, 0
        self._place += len(delta)
        if new := delta[len(repeated) :]:
            if not shown:
                self.end_text()
            self._shown[self._message] = shown + new
            self._text(new)

    def block(self, text: str) -> None:
        """Text to be shown as it is, such as a plan."""
        self.end_text()
        say(text)

    def end_text(self) -> None:
        if self._is_mid_line:
            say()
        self._is_mid_line = False

    def resume(self) -> None:
        self.working.clear()

    def pause(self) -> None:
        """Leaves the terminal free for a question, or for whatever comes after the run."""

    def _text(self, text: str) -> None:
        if not wants_json():
            say(text, nl=False)
            self._is_mid_line = not text.endswith("\n")

    def _line(self, mark: str, colour: str, text: str) -> None:
        note(f"{mark} ", fg=colour, nl=False)
        note(text)
