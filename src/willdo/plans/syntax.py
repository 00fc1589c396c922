"""Call lines as a Python syntax tree, and what can be read from that tree without running it."""

import ast
import builtins
import keyword
import re
import textwrap
import threading
import warnings
from collections.abc import Collection, Iterator

from willdo.core.errors import InvalidInput
from willdo.core.values import shorten
from willdo.plans.references import names_in

THINK = "think"
REF = "ref"
CONTROL_FUNCTIONS = frozenset({"ask", "decline", "exit", "find_tools", "look"})
"""These functions wait for the person or end the plan, so no later line may start before them."""
BUILTINS = frozenset(name for name in dir(builtins) if not name.startswith("_")).difference(
    {"ascii", "breakpoint", "callable", "compile", "copyright", "credits", "dir", "eval", "exec", "globals"},
    {"help", "id", "input", "license", "locals", "open", "quit", "setattr", "vars"},
)
"""The Python built-ins that a plan can use. Any other name is either a tool or a typo."""
PREDEFINED = frozenset(
    {THINK, REF, *CONTROL_FUNCTIONS, "today", "now", "true", "false", "null", "json", "math", "re"}
    | {"date", "datetime", "time", "timedelta", "timezone", "UTC", "ZoneInfo"}
    | {"Counter", "Decimal", "Literal", "defaultdict", "namedtuple"}
)
MODULES = frozenset(
    {"base64", "collections", "copy", "csv", "decimal", "functools", "itertools", "statistics"}
)
"""The modules that a plan may import."""

# A string that is never closed runs to its end, or each quote in it would start the search again.
_STRING = "|".join(
    [rf"{quote * 3}(?:\\.|[^\\])*?(?:{quote * 3}|\\?\Z)" for quote in "\"'"]
    + [rf"{quote}(?:\\.|[^{quote}\\\n])*{quote}?" for quote in "\"'"]
)
_KEYWORDS = "|".join(keyword.kwlist)
_KEYWORD_FIELD = rf"(?<=[\w\])]\.)(?P<field>{_KEYWORDS})\b"
_NAMES = re.compile(
    rf"(?P<text>(?:(?<!\w)[rRfF]{{1,2}})?(?:{_STRING}))|#[^\n]*"
    rf"|(?<![\w.-])(?P<tool>(?!(?:{_KEYWORDS}) )\w+(?:[.-]+\w+| (?!(?:{_KEYWORDS})\b)\w+){{1,12}})(?=\()"
    r"|(?<![\w.-])(?P<argument>[^\W\d](?:[\w-]*\w)?)(?= ?=(?!=))"
    rf"|{_KEYWORD_FIELD}",
    re.DOTALL,
)
_BRACKETS = re.compile(rf"{_STRING}|#[^\n]*|[][(){{}}\n]", re.DOTALL)
_STATEMENT = re.compile(
    r"""[\w.,\[\]"'-]+(?:, *\w+)*(?: *: *\w+)? *[-+*/|]?=|[\[({"']|f["']"""
    r"""|(?:if|elif|else|for|while|def|class|try|except|finally|with|match)\b.*:"""
    r"""|(?:import|from) [\w.]+(?:$|,| import | as )|(?:return|raise|assert|del|pass)\b"""
)
_CALL = re.compile(r"""[\w"]\((?!s\))""")
_NUMBERED = re.compile(r"^(?:\d{1,4}[.)]|[-*]) +(?=\w+ *=|[\w.-]+\()", re.MULTILINE)
_ENCODED = re.compile("ǁ((?:[0-9a-f]{2})+)")
_CHANGING_METHODS = frozenset(
    {"append", "appendleft", "extend", "insert", "remove", "pop", "popitem", "popleft", "clear", "sort"}
    | {"reverse", "update", "setdefault", "add", "discard", "subtract", "rotate"}
    | {"difference_update", "intersection_update", "symmetric_difference_update"}
)
# Plans are parsed on several threads, and `catch_warnings` changes the filters of the whole process.
_PARSER_LOCK = threading.Lock()
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def parse(source: str, tools: Collection[str] | None = None) -> ast.Module:
    """`my-docs.search(` is a tool if it is among `tools`, or if none are given, and else a subtraction.

    Names that Python cannot parse, such as that one or an argument called `from`, are encoded in the tree.
    """
    try:
        encoded = _NAMES.sub(lambda match: _encode_names(match, tools), source)
        with _PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            return ast.parse(encoded)
    except SyntaxError as error:
        line = min(error.lineno or 1, source.count("\n") + 1)
        written = shorten(source.split("\n")[line - 1].strip(), 100)
        advice = "Write it as Python 3.11 would have it."
        if "unicodeescape" in error.msg:
            advice = "Write each backslash twice."
        elif error.msg.startswith("f-string"):
            advice = "Work the value out on a line of its own, and put its name in the braces."
        raise InvalidInput(f"line {line}: {decode(error.msg)}, in `{written}`. {advice}") from None
    except ValueError:
        raise InvalidInput("it holds characters that are not text. Save it as UTF-8.") from None


def unparse(node: ast.AST) -> str:
    try:
        return decode(ast.unparse(ast.fix_missing_locations(node)))
    except ValueError:
        line = getattr(node, "lineno", 1)
        raise InvalidInput(
            f"line {line}: an f-string has odd text in its braces. Give that a name."
        ) from None


def without_prose(text: str) -> str:
    """The program in a text, with each line of prose left blank. Empty if there is no program.

    A line that holds a call or starts like a statement is never prose, so a mistyped step is an error.
    """
    first = next((line for line in text.split("\n") if _CALL.search(line)), "")
    text = textwrap.dedent(_NUMBERED.sub("", text) if _NUMBERED.match(first) else text)
    lines = list(_logical_lines(text))
    margin = next((len(line) - len(line.lstrip()) for line in lines if _is_code(line.strip())), 0)
    kept: list[str] = []
    in_block = False
    for line in lines:
        is_indented = len(line) - len(line.lstrip(" \t")) > margin
        is_code = _is_code(line.strip()) or (in_block and is_indented) or _is_expression(line.strip())
        is_code = is_code and not line.lstrip().startswith("#")
        in_block = is_code or (in_block and line.strip()[:1] in ("", "#"))
        kept.append(re.sub(rf"\A[ \t]{{0,{margin}}}", "", line) if is_code else "\n" * line.count("\n"))
    source = "".join(kept)
    return source.rstrip() if parse(source).body else ""


def encode(name: str) -> str:
    """A name as an identifier. One that starts with `_` is encoded too, so that it hides no helper."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("_")
    return name if is_plain else f"ǁ{name.encode(errors='replace').hex()}"


def decode(text: str) -> str:
    return _ENCODED.sub(lambda encoded: bytes.fromhex(encoded[1]).decode(errors="replace"), text)


def error_at(node: ast.AST, cause: str) -> InvalidInput:
    written = shorten(unparse(node).partition("\n")[0], 100)
    return InvalidInput(f"line {getattr(node, 'lineno', 1)}: `{written}` {cause}")


def called_name(node: ast.AST) -> str | None:
    """The dotted or quoted name that a call calls."""
    if not isinstance(node, ast.Call):
        return None
    parts, target = [], node.func
    if isinstance(target, ast.Constant):
        return str(target.value)
    while isinstance(target, ast.Attribute):
        parts.append(target.attr)
        target = target.value
    return decode(".".join([target.id, *reversed(parts)])) if isinstance(target, ast.Name) else None


def is_predefined(name: str) -> bool:
    return name in BUILTINS or name in PREDEFINED


def is_think(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == THINK


def is_call_site(node: ast.AST, tools: Collection[str]) -> bool:
    """Whether a node calls one of these tools, or the model."""
    name = called_name(node)
    if is_predefined(name or "") and isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return name == THINK
    return name is not None and name in tools


def call_sites(tree: ast.AST, tools: Collection[str]) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and is_call_site(node, tools)]


def reference_in(node: ast.AST) -> str | None:
    """The text of `ref("${...}")`."""
    match node:
        case ast.Call(ast.Name("ref"), [ast.Constant(str(text))], []):
            return text
    return None


def names_read(node: ast.AST, tools: Collection[str]) -> Iterator[str]:
    """The free variables that a node reads, in order and with repeats."""
    children, local = list(ast.iter_child_nodes(node)), set[str]()
    if (text := reference_in(node)) is not None:
        yield from names_in(text)
        return
    match node:
        case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
            yield decode(name)
        case ast.Call(function) if is_call_site(node, tools):
            children = [child for child in children if child is not function and not _is_type_keyword(child)]
        case ast.AnnAssign(_, annotation) | ast.arg(_, annotation):
            children = [child for child in children if child is not annotation]
        case ast.Lambda(parameters) | ast.FunctionDef(_, parameters):
            local = {decode(one.arg) for one in ast.walk(parameters) if isinstance(one, ast.arg)}
            local |= {name for child in children for name in names_assigned(child)}
            local -= {name for one in ast.walk(node) if isinstance(one, ast.Global) for name in one.names}
        case _ if isinstance(node, COMPREHENSIONS):
            first, *rest = node.generators
            yield from names_read(first.iter, tools)
            local = {name for loop in node.generators for name in names_assigned(loop.target)}
            children = [*first.ifs, *rest, *(child for child in children if isinstance(child, ast.expr))]
    for child in children:
        yield from (name for name in names_read(child, tools) if name not in local)


def names_assigned(node: ast.AST) -> Iterator[str]:
    """The names that a node binds in the scope around it."""
    match node:
        case ast.Name(name, ast.Store()) | ast.ExceptHandler(_, str(name)) | ast.MatchAs(_, str(name)):
            yield decode(name)
        case ast.alias(name, alias):
            yield alias or name
        case ast.FunctionDef(name) | ast.ClassDef(name):
            yield name
            yield from (name for one in ast.walk(node) if isinstance(one, ast.Global) for name in one.names)
            return
        case ast.comprehension(_, _, tests):
            yield from (name for test in tests for name in names_assigned(test))
            return
    for child in ast.iter_child_nodes(node):
        yield from names_assigned(child)


def names_changed(tree: ast.AST, tools: Collection[str]) -> list[str]:
    """The variables whose objects the code may change in place. An unnamed object is listed as ""."""
    changed = []
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(target, _, ast.Store() | ast.Del()) | ast.Attribute(target, _, ast.Store()):
                changed.append(target)
            case ast.AugAssign(target) | ast.Call(ast.Name("next"), [ast.Name() as target, *_]):
                changed.append(target)
            case ast.Call(ast.Attribute(target, method)) if method in _CHANGING_METHODS:
                changed += [] if is_call_site(node, tools) else [target]
    return [next((decode(one.id) for one in ast.walk(c) if isinstance(one, ast.Name)), "") for c in changed]


def defines_function(tree: ast.AST) -> bool:
    """A lambda that is only a `key=` does not outlive its statement, and so does not count."""
    keys = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "key"}
    kinds = ast.FunctionDef | ast.ClassDef | ast.Lambda
    return any(isinstance(node, kinds) and id(node) not in keys for node in ast.walk(tree))


def may_stop(tree: ast.AST, tools: Collection[str]) -> bool:
    """Whether the code may wait for the person or end the plan early."""
    return any(
        isinstance(node, ast.Return)
        or (called_name(node) in CONTROL_FUNCTIONS and not is_call_site(node, tools))
        for node in ast.walk(tree)
    )


def _is_type_keyword(node: ast.AST) -> bool:
    return isinstance(node, ast.keyword) and node.arg == "_returns"


def _encode_names(match: re.Match[str], tools: Collection[str] | None) -> str:
    if text := match["text"]:
        if "f" not in text[:2].lower().partition(text[-1])[0]:
            return text
        return re.sub(r"\{\{|\{[^{}]+\}", _encode_fields, text)
    name = match[0]
    is_subtraction = match["tool"] and "-" in name and tools is not None and name not in tools
    if not match.lastgroup or is_subtraction:
        return name
    return ".".join(
        part if part.isidentifier() and not keyword.iskeyword(part) else encode(part)
        for part in name.split(".")
    )


def _encode_fields(braces: re.Match[str]) -> str:
    return re.sub(
        rf"{_STRING}|{_KEYWORD_FIELD}", lambda one: encode(one[0]) if one["field"] else one[0], braces[0]
    )


def _logical_lines(text: str) -> Iterator[str]:
    """Code runs on over open brackets and strings. Prose does not, since it may hold a lone quote."""
    position = 0
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        if _is_code(text[position:end].strip()):
            end, depth = len(text), 0
            for token in _BRACKETS.finditer(text, position):
                depth += (token[0] in "([{") - (token[0] in ")]}")
                if token[0] == "\n" and depth <= 0 and text[token.start() - 1] != "\\":
                    end = token.end()
                    break
        yield text[position:end]
        position = end


def _is_code(line: str) -> bool:
    return not line.startswith("#") and bool(
        _STATEMENT.match(line) or _CALL.search(re.sub("`[^`]*`", "", line))
    )


def _is_expression(line: str) -> bool:
    """A last line such as `total` or `a.count > 0`. "Done" and "Note: none" parse too, and are prose."""
    try:
        return any(isinstance(one, ast.Expr) for one in parse(line).body) and not re.fullmatch(
            r"[A-Z][a-z]+", line
        )
    except InvalidInput:
        return False
