"""The screen of a real terminal: Markdown as it streams, and a spinner for whatever is at work."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.segment import Segment, SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from willdo.cli.markdown import Blocks, SafeMarkdown
from willdo.cli.output import one_line, plain
from willdo.cli.screen import Screen

_WORK_SHOWN = 8


class LiveScreen(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._blocks = Blocks()
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._needs_gap = False

    def resume(self) -> None:
        super().resume()
        self._live = Live(self, console=self._console, transient=True, refresh_per_second=10)
        self._live.start()

    def pause(self) -> None:
        super().pause()
        if self._live:
            self._live.stop()
        self._live = None

    def block(self, text: str) -> None:
        self.end_text()
        self._console.print(plain(text), soft_wrap=True)
        self._needs_gap = True

    def end_text(self) -> None:
        rest, self._blocks = self._blocks.unfinished, Blocks()
        self._draw(rest)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The part that still changes."""
        working = [one_line(text, options.max_width - 2) for text in list(self.working.values())]
        if len(working) > _WORK_SHOWN:
            working[_WORK_SHOWN:] = [f"and {len(working) - _WORK_SHOWN} more"]
        if (text := self._blocks.unfinished).strip():
            room = max(console.height - len(working) - 3, 1)
            yield SegmentLines([[]] * self._needs_gap + _lines(console, text)[-room:], new_lines=True)
        for line in working or [""]:
            frame = self._spinner.render(console.get_time())
            yield Text.assemble(frame if isinstance(frame, Text) else "", " ", line)

    def _text(self, text: str) -> None:
        for block in self._blocks.add(text):
            self._draw(block)

    def _draw(self, text: str) -> None:
        if text.strip():
            lines: list[list[Segment]] = [[]] * self._needs_gap + _lines(self._console, text)
            self._needs_gap = True
            self._console.print(SegmentLines(lines, new_lines=True))

    def _line(self, mark: str, colour: str, text: str) -> None:
        self._console.print(
            Text.assemble((mark, colour), " ", (one_line(text, self._console.width - 2), "dim"))
        )
        self._needs_gap = True


def _lines(console: Console, text: str) -> list[list[Segment]]:
    """Without the blank line that some blocks open with, since the gaps are set here."""
    lines = console.render_lines(SafeMarkdown(text), pad=False)
    return lines[1:] if lines and not Segment.get_line_length(lines[0]) else lines
