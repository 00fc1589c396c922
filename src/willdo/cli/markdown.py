"""Markdown in a terminal, from a writer who is not trusted."""

import re

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment

from willdo.cli.output import plain

_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")


class SafeMarkdown:
    """Tags are shown and not dropped, a link shows where it goes, and line breaks stay."""

    def __init__(self, text: str) -> None:
        self._markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        self._markdown.parsed = parser.parse(plain(text))
        for token in (child for block in self._markdown.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # Once more, since an entity such as `&#x202e;` has only now become a character.
        for segment in console.render(self._markdown, options):
            yield Segment(plain(segment.text), segment.style)


class Blocks:
    """Cuts a stream where a block ends, so that each is drawn for good once and only the last is redrawn."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence = ""

    @property
    def unfinished(self) -> str:
        return "\n".join([*self._lines, self._partial])

    def add(self, text: str) -> list[str]:
        """The blocks that this text has finished."""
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
