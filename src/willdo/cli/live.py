"""The screen of a real terminal: Markdown as it streams, and a spinner for whatever is at work."""

import threading
import time

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.segment import Segment, SegmentLines, Segments
from rich.spinner import Spinner
from rich.text import Text

from willdo.cli.markdown import Blocks, SafeMarkdown
from willdo.cli.output import one_line, plain
from willdo.cli.screen import Screen

_WORK_SHOWN = 8
_FRAME_SECONDS = 0.1


class LiveScreen(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._blocks = Blocks()
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._needs_gap = False
        # Rich's own refreshing can come between a print's erasing and its drawing, and leave stray lines.
        self._drawing = threading.RLock()

    def resume(self) -> None:
        super().resume()
        self._live = Live(self, console=self._console, transient=True, auto_refresh=False)
        self._live.start()
        threading.Thread(target=self._animate, args=[self._live], daemon=True).start()

    def pause(self) -> None:
        self.end_text()
        with self._drawing:
            if self._live:
                self._live.stop()
            self._live = None

    def block(self, text: str) -> None:
        self.end_text()
        self._print(Segments([Segment(plain(text) + "\n")]))

    def end_text(self) -> None:
        with self._drawing:
            self._text("\n")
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

    def _animate(self, live: Live) -> None:
        while live.is_started:
            with self._drawing:
                if live.is_started:
                    live.refresh()
            time.sleep(_FRAME_SECONDS)

    def _text(self, text: str) -> None:
        with self._drawing:
            for block in self._blocks.add(text):
                self._draw(block)

    def _draw(self, text: str) -> None:
        if lines := _lines(self._console, text):
            self._print(SegmentLines([[]] * self._needs_gap + lines, new_lines=True))

    def _line(self, mark: str, colour: str, text: str) -> None:
        self._print(Text.assemble((mark, colour), " ", (one_line(text, self._console.width - 2), "dim")))

    def _print(self, finished: RenderableType) -> None:
        with self._drawing:
            self._needs_gap = True
            self._console.print(finished, crop=False)


def _lines(console: Console, text: str) -> list[list[Segment]]:
    """Without the blank lines around some blocks, since the gaps are set here."""
    lines = console.render_lines(SafeMarkdown(text), pad=False)
    filled = [number for number, line in enumerate(lines) if any(part.text.strip() for part in line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []
