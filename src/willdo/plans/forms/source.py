"""Turning call lines into a Python syntax tree. Nothing here, or after it, runs the code."""

import ast
import keyword
import re
import textwrap
import warnings

from willdo.core.errors import InvalidInput
from willdo.core.values import shorten

# A string that is never closed runs to its end, or each quote in it would start the search again.
_STRING = "|".join(
    [rf"{quote * 3}(?:\\.|[^\\])*?(?:{quote * 3}|\\?\Z)" for quote in "\"'"]
    + [rf"{quote}(?:\\.|[^{quote}\\\n])*{quote}?" for quote in "\"'"]
)
_KEYWORDS = "|".join(keyword.kwlist)
_WORD = rf"(?!(?:{_KEYWORDS}) )\w+"
_NAMES = re.compile(
    rf"(?P<text>(?:(?<!\w)[rRfF]{{1,2}})?(?:{_STRING}))|#[^\n]*"
    rf"|(?<![\w.-])(?P<tool>{_WORD}(?:(?:[.-]+\w+)|(?: {_WORD})){{1,12}})(?=\()"
    r"|(?<![\w.-])(?P<argument>\w[\w-]*)(?= ?=(?!=))"
    rf"|(?<=\.)(?P<field>{_KEYWORDS})\b",
    re.DOTALL,
)
_BRACKETS = re.compile(rf"{_STRING}|#[^\n]*|[][(){{}}\n]", re.DOTALL)
_STATEMENT = re.compile(
    r"""\s*(?:[\w-]+(?:, *\w+)*(?: *: *\w+)? *[+]?=|\["""
    r"""|(?:if|elif|else|for|while|def|try|with)\b.*:\s*(?:#.*)?$"""
    r"""|(?:import|from) [\w.]+(?:$| import | as ))"""
)
_CALL = re.compile(r"""[\w"]\((?!s\))""")
_NUMBERED = re.compile(r"^(?:\d{1,4}[.)]|[-*]) +(?=\w+ *=|[\w.-]+\()", re.MULTILINE)
_HIDDEN = re.compile("ǁ([0-9a-f]+)")


def parse(text: str) -> ast.Module:
    source = textwrap.dedent(_without_prose(_NUMBERED.sub("", text) if _is_a_list(text) else text))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(_NAMES.sub(_hide, source))
    except SyntaxError as error:
        line = min(error.lineno or 1, source.count("\n") + 1)
        written = shorten(source.split("\n")[line - 1].strip(), 100)
        is_escape = "unicodeescape" in error.msg
        form = "each backslash twice" if is_escape else 'name = server.tool(argument="value")'
        raise InvalidInput(f"line {line}: {spelled(error.msg)}, in `{written}`. Write {form}.") from None
    except ValueError:
        raise InvalidInput("it holds characters that are not text. Save it as UTF-8.") from None


def spelled(name: str) -> str:
    """A name as it was written, before it was hidden from Python."""
    return _HIDDEN.sub(lambda hidden: bytes.fromhex(hidden[1]).decode(errors="replace"), name)


def refuse(node: ast.AST, cause: str) -> InvalidInput:
    written = shorten(spelled(ast.unparse(node)).partition("\n")[0], 100)
    return InvalidInput(f"line {getattr(node, 'lineno', 1)}: `{written}` {cause}")


def _hide(match: re.Match[str]) -> str:
    """Tools and arguments have names that Python cannot parse, such as `my-docs.search` and `from`."""
    if text := match["text"]:
        if "f" not in text[:2].lower().partition(text[-1])[0]:
            return text
        return re.sub(r"\{\{|\{[\w.\[\]]+\}", lambda braces: _NAMES.sub(_hide, braces[0]), text)
    if not match.lastgroup:
        return match[0]
    return ".".join(
        name if name.isidentifier() and not keyword.iskeyword(name) else f"ǁ{name.encode().hex()}"
        for name in match[0].split(".")
    )


def _is_a_list(text: str) -> bool:
    first = next((line for line in text.split("\n") if _CALL.search(line)), "")
    return bool(_NUMBERED.match(first))


def _without_prose(text: str) -> str:
    """Blanks each line that is neither a statement nor holds a call, so that a mistyped step is an error."""
    kept, position = [], 0
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        line = text[position:end]
        if not line.lstrip().startswith("#") and (
            _STATEMENT.match(line) or _CALL.search(re.sub("`[^`]*`", "", line))
        ):
            end = _statement_end(text, position)
            kept.append(text[position:end])
        else:
            kept.append("\n")
        position = end
    return "".join(kept)


def _statement_end(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKETS.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0 and text[token.start() - 1] != "\\":
            return token.end()
    return len(text)
