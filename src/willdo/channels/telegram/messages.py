"""Text with its styles kept beside it. There is no markup to escape, and it can be cut anywhere."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from willdo.channels.outbox import OutboundMessage
from willdo.core.calls import QuestionKind
from willdo.core.values import Json, shorten
from willdo.store.questions import Question

LONGEST_MESSAGE = 4_096
"""In UTF-16 units, as Telegram counts."""
MOST_SPANS = 100
# Telegram refuses a message of these alone as empty, and the parts after it would never go.
_BLANK = re.compile(r"[\s\x00-\x1f\u180e\u200b-\u200f\u202a-\u202e\u2800\ufeff\ufffc]*")


@dataclass(frozen=True)
class Span:
    style: str
    """One of Telegram's entity types."""
    start: int
    end: int
    language: str | None = None


@dataclass
class Styled:
    text: str = ""
    spans: list[Span] = field(default_factory=list)

    def write(self, text: str, style: str | None = None, language: str | None = None) -> None:
        start = len(self.text)
        self.text += text
        if style:
            self.mark(style, start, language)

    def mark(self, style: str, start: int, language: str | None = None) -> None:
        """Style all that was written since `start`."""
        self.spans.append(Span(style, start, len(self.text), language))

    def break_lines(self, count: int) -> None:
        if self.text:
            ending = self.text[-count:]
            self.text += "\n" * (count - (len(ending) - len(ending.rstrip("\n"))))

    def extend(self, other: "Styled") -> None:
        shift = len(self.text)
        self.text += other.text
        self.spans += [replace(span, start=span.start + shift, end=span.end + shift) for span in other.spans]

    def parts(self) -> Iterator["Styled"]:
        """Each fits in a message. A style that crosses a cut is in both parts."""
        start = 0
        while start < len(self.text):
            end = self._cut_after(start)
            if not _BLANK.fullmatch(self.text, start, end):
                yield self._between(start, start + len(self.text[start:end].rstrip()))
            start = end

    def _cut_after(self, start: int) -> int:
        room = self.text[start : start + LONGEST_MESSAGE].encode("utf-16-le")[: 2 * LONGEST_MESSAGE]
        fitting = room.decode("utf-16-le", "ignore")
        if start + len(fitting) < len(self.text):
            places = (fitting.rfind(gap, len(fitting) // 2) for gap in ("\n\n", "\n", " "))
            return start + next((place + 1 for place in places if place >= 0), len(fitting))
        return len(self.text)

    def _between(self, start: int, end: int) -> "Styled":
        inside = [
            replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in self.spans
            if max(span.start, start) < min(span.end, end)
        ]
        return Styled(self.text[start:end], sorted(inside, key=lambda span: span.start)[:MOST_SPANS])


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


@dataclass(frozen=True)
class Button:
    label: str
    data: str


@dataclass(frozen=True)
class Post:
    """One message that Telegram will take as it is."""

    content: Styled
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True)
class Press:
    id: str
    data: str


@dataclass(frozen=True)
class Update:
    """A message or a press of a button, in a private chat."""

    id: str
    chat: int
    sender: str
    text: str = ""
    about: int | None = None
    """The message that it replies to, or that holds the button."""
    press: Press | None = None


LONGEST_TEXT = 40_000
MOST_OPTION_BUTTONS = 12
_LONGEST_LABEL = 40
_DROPPED_BY_TELEGRAM = "\u2028\u2029\u030a\u0333\u033f"
_YES_AND_NO = {
    QuestionKind.APPROVAL: ("Approve", "Deny"),
    QuestionKind.UNKNOWN_OUTCOME: ("Run it again", "Leave it"),
    QuestionKind.ELICITATION: ("Accept", "Decline"),
}


def posts_for(letter: OutboundMessage) -> list[Post]:
    if letter.question:
        content, buttons = _asking(letter.question, letter.page)
    else:
        content, buttons = _bounded(letter.text, letter.page), ()
    *earlier, last = list(content.parts()) or [Styled("(Nothing was said.)")]
    return [*map(Post, earlier), Post(last, buttons)]


def _bounded(text: str, page: str) -> Styled:
    content = from_markdown(text[:LONGEST_TEXT])
    if len(text) > LONGEST_TEXT:
        content.break_lines(2)
        content.write(f"The rest is at {page}")
    return content


def _asking(question: Question, page: str) -> tuple[Styled, tuple[Button, ...]]:
    if question.kind is QuestionKind.QUESTION:
        return _open_question(question, page)
    yes, no = _YES_AND_NO[question.kind]
    accept, refuse = Button(yes, f"{question.id}:yes"), Button(no, f"{question.id}:no")
    whole = question.text + json.dumps(question.args, ensure_ascii=False) + (question.detail or "")
    if len(whole) > LONGEST_TEXT:
        # Nothing can be approved from a part of it.
        excuse = f"{shorten(question.text, 500)}\n\nThis is too long to show here. Read it at {page}"
        return Styled(excuse), (refuse,)
    content = _in_full(question)
    fields = list((question.form or {}).get("properties", ()))
    if fields:
        content.write(
            "Reply to this message to answer." if len(fields) == 1 else f"Fill in its form at {page}"
        )
    elif question.kind is QuestionKind.APPROVAL and question.args:
        content.write(f"To change it first, open {page}")
    return content, (refuse,) if fields else (accept, refuse)


def _open_question(question: Question, page: str) -> tuple[Styled, tuple[Button, ...]]:
    options = question.options
    fit = len(options) <= MOST_OPTION_BUTTONS and all(
        0 < len(one.strip()) <= _LONGEST_LABEL for one in options
    )
    numbered = [f"{number}. {option}" for number, option in enumerate(options, 1)]
    content = _bounded(
        "\n\n".join([question.text, question.detail or "", "" if fit else "\n".join(numbered)]), page
    )
    content.break_lines(2)
    content.write("Reply to this message to answer.", "italic")
    labels = (options if fit else numbered)[:MOST_OPTION_BUTTONS]
    return content, tuple(
        Button(shorten(label, _LONGEST_LABEL), f"{question.id}:{place}") for place, label in enumerate(labels)
    )


def _in_full(question: Question) -> Styled:
    content = Styled()
    content.write(_visible(question.text), "bold")
    for name, value in (question.args or {}).items():
        content.break_lines(2)
        content.write(f"{_visible(name)}:\n")
        content.write(_visible(_as_written(value)), "pre")
    content.break_lines(2)
    content.extend(from_markdown(_visible(question.detail or "")))
    content.break_lines(2)
    return content


def _as_written(value: Json) -> str:
    is_plain = isinstance(value, str) and value.strip()
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _visible(text: str) -> str:
    """Characters that would be dropped, unseen, or able to reorder what is around them are spelt out."""
    hidden = {one for one in set(text) - {"\n", "\t"} if unicodedata.category(one) in ("Cc", "Cf", "Cs")}
    return text.translate({ord(one): f"<U+{ord(one):04X}>" for one in hidden.union(_DROPPED_BY_TELEGRAM)})


_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold", "blockquote": "italic"}
_BLOCKS = ("paragraph", "heading", "blockquote", "fence", "code_block", "table", "hr")


def from_markdown(source: str) -> Styled:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("reference")
    styled = Styled()
    try:
        _write(styled, SyntaxTreeNode(parser.parse(source)), source.replace("\r\n", "\n").split("\n"))
    except RecursionError:
        return Styled(source)
    return styled if styled.text.strip() else Styled(source)


def _write(out: Styled, node: SyntaxTreeNode, lines: list[str], depth: int = 0) -> None:
    start = len(out.text)
    match node.type:
        case "text" | "hr":
            out.write(node.content or node.markup)
        case "softbreak" | "hardbreak":
            out.write("\n")
        case "code_inline":
            out.write(node.content, "code")
        case "fence" | "code_block":
            out.write(node.content.rstrip("\n"), "pre", node.info.strip().partition(" ")[0][:30] or None)
        case "table" if node.map:
            out.write("\n".join(lines[node.map[0] : node.map[1]]), "pre")
        case "bullet_list" | "ordered_list":
            _write_list(out, node, lines, depth)
        case _:
            for child in node.children:
                _write(out, child, lines, depth)
    if node.type in _STYLES:
        out.mark(_STYLES[node.type], start)
    if node.type in ("link", "image"):
        _write_target(out, str(node.attrs.get("href") or node.attrs.get("src") or ""), start)
    if node.type in _BLOCKS:
        out.break_lines(1 if depth else 2)


def _write_list(out: Styled, node: SyntaxTreeNode, lines: list[str], depth: int) -> None:
    for item in node.children:
        out.write("  " * depth + (f"{item.info}. " if node.type == "ordered_list" else "• "))
        _write(out, item, lines, depth + 1)
        out.break_lines(1)
    out.break_lines(1 if depth else 2)


def _write_target(out: Styled, target: str, start: int) -> None:
    """Where a link leads is always shown, since the model may have had it from a stranger."""
    if target and out.text[start:] != target:
        out.write(f" ({target})")
