"""The screen of a real terminal: Markdown from an untrusted writer, and a spinner for each running step."""

import re
import threading
import time

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment, SegmentLines, Segments
from rich.spinner import Spinner
from rich.text import Text

from willdo.cli.output import escape_unsafe, one_line
from willdo.cli.screen import Screen

_WORK_SHOWN = 8
_FRAME_SECONDS = 0.1


_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")


class LiveScreen(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._blocks = BlockSplitter()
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
        self._print(Segments([Segment(escape_unsafe(text) + "\n")]))

    def end_text(self) -> None:
        with self._drawing:
            self._text("\n")
            rest, self._blocks = self._blocks.unfinished, BlockSplitter()
            self._draw(rest)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Renders the part of the screen that is still changing."""
        in_progress = [one_line(text, options.max_width - 2) for text in list(self.in_progress.values())]
        if len(in_progress) > _WORK_SHOWN:
            in_progress[_WORK_SHOWN:] = [f"and {len(in_progress) - _WORK_SHOWN} more"]
        if (text := self._blocks.unfinished).strip():
            room = max(console.height - len(in_progress) - 3, 1)
            yield SegmentLines([[]] * self._needs_gap + _lines(console, text)[-room:], new_lines=True)
        for line in in_progress or [""]:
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
    """Renders Markdown without the blank lines around some blocks, since `LiveScreen` sets the gaps."""
    lines = console.render_lines(SafeMarkdown(text), pad=False)
    filled = [number for number, line in enumerate(lines) if any(part.text.strip() for part in line)]
    return lines[filled[0] : filled[-1] + 1] if filled else []


class SafeMarkdown:
    """Tags are shown and not dropped, a link shows where it goes, and line breaks stay."""

    def __init__(self, text: str) -> None:
        self._markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        self._markdown.parsed = parser.parse(escape_unsafe(text))
        for token in (child for block in self._markdown.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # The text is escaped again, since an entity such as `&#x202e;` has only now become a character.
        for segment in console.render(self._markdown, options):
            yield Segment(escape_unsafe(segment.text), segment.style)


class BlockSplitter:
    """Splits streamed Markdown into blocks, so that only the last, unfinished block has to be redrawn."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence = ""

    @property
    def unfinished(self) -> str:
        return "\n".join([*self._lines, self._partial])

    def add(self, text: str) -> list[str]:
        """Returns the blocks that this text completes."""
        *lines, self._partial = (self._partial + text).split("\n")
        finished = []
        for line in lines:
            if not self._fence and self._lines and not self._lines[-1].strip() and line[:1].strip():
                finished.append("\n".join(self._lines))
                self._lines = []
            self._lines.append(line)
            self._track_fence(line)
        return finished

    def _track_fence(self, line: str) -> None:
        if not (found := _FENCE.match(line)):
            return
        if not self._fence:
            self._fence = found[1]
        elif found[1].startswith(self._fence) and not found[2].strip():
            self._fence = ""
