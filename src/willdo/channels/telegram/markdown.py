"""A model's Markdown as styled text."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from willdo.channels.telegram.styled import Styled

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
