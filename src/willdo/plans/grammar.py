"""The plans that a request allows, as a grammar in llama.cpp's GBNF, which a small model is held to.

Left alone, such a model does sums in place of calls, invents tools and, having done all that was asked, goes
on to the tools that are left over. Here each step is headed by the next part of the request, word for word,
so there is no further step to write once the request is used up.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from willdo.core.values import Json, JsonObject
from willdo.plans.check import parameter_order
from willdo.tools.schemas import alternatives, types_of
from willdo.tools.tool import Tool
from willdo.tools.words import terms

_LONGEST_REQUEST = 800
_LINK = r"(?:and|then|also|next|finally|lastly|after that|afterwards)\b,? "
_UNBROKEN = r"""(?<!\w)(?:"[^"]*"|'[^']*')(?!\w)|\[.*?\]"""
_JOINT = re.compile(
    rf"{_UNBROKEN}|(?P<joint>(?:[,.;?!] (?!\d)| (?:and|then) )(?:{_LINK})*)", flags=re.IGNORECASE
)
_PLAIN_NAME = re.compile(r"\w+(?:[.-]+\w+)*")
_KINDS = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "array": "list",
    "object": "dict",
    "null": '"None"',
}
_COMMON = r"""
heading ::= "Step " [1-9] [0-9]? ": "
lines ::= "."? "\n" constant{0,4} (name assignment){1,4}
constant ::= name " = " (text | number | list) "\n"
assignment ::= " = " (call (" if " test " else None")? | "[" call " for " name " in " items filter? "]") "\n"
items ::= result | list
filter ::= " if " test
test ::= "not "? value (" " ("==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not in") " " value)?
think ::= "think(task=" text (", about=[" (result (", " result)*)? "]")? ")"
after ::= "_after=[" name (", " name)* "]"
value ::= text | number | boolean | "None" | list | dict | result
result ::= path | "len(" path ")"
path ::= name ("." field | "[" (number | text | number? ":" number?) "]")*
# No name starts as Step does, or a model that wants one more step would go on under that name.
# Nor as str does, which a model copies from the list of tools in place of a result.
name ::= ([A-RT-Za-rt-z_] | "s" [A-Za-su-z0-9_] | "st" [A-Za-qs-z0-9_]) [A-Za-z0-9_]*
field ::= [A-Za-z_] [A-Za-z0-9_]*
text ::= "f"? ("\"" ([^"\\\n] | "\\" [^\n])* "\"" | "'" ([^'\\\n] | "\\" [^\n])* "'")
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)?
boolean ::= "True" | "False"
list ::= "[" (value (", " value)*)? "]"
dict ::= "{" (text ": " value (", " text ": " value)*)? "}"
"""


def plan_grammar(request: str, tools: Sequence[Tool]) -> str | None:
    """None unless the request spells out its steps. Where they must be worked out, a grammar does harm."""
    request = " ".join(request.split())
    parts = _parts(request) if len(request) <= _LONGEST_REQUEST else []
    if len(parts) < 2 or _holds_a_remark(request, tools):
        return None
    calls = " | ".join([*(f"tool-{number}" for number in range(len(tools))), "think"])
    rules = [
        *_quoting(parts),
        f"call ::= {calls}",
        *(f"tool-{number} ::= {_call(tool)}" for number, tool in enumerate(tools)),
    ]
    return "\n".join(rules) + _COMMON


def _holds_a_remark(request: str, tools: Sequence[Tool]) -> bool:
    """Whether a sentence points to no tool. Made to quote it as a step, the model would invent a call."""
    known = {term for tool in tools for term in terms(f"{tool.name} {tool.description}")}
    sentences = map(terms, re.split(r"[.?!] ", re.sub(_UNBROKEN, "", request)))
    return any(sentence and known.isdisjoint(sentence) for sentence in sentences)


def _quoting(parts: Sequence[tuple[str, str]]) -> Iterator[str]:
    """After each part, the model either quotes on, or writes its calls and then a new step or the end.

    In the rules `first-N` it is still in its first step. If that takes the whole request, the steps were not
    spelled out after all, and it may add a few of its own.
    """
    yield f"root ::= heading {_opening(parts[0][1])} first-1"
    for number, (joint, part) in enumerate(parts[1:], 1):
        new_step = f'lines (heading {_opening(part)} later-{number + 1} | "Done.")'
        for kind in ("first", "later"):
            yield f"{kind}-{number} ::= {_literal(joint + part)} {kind}-{number + 1} | {new_step}"
    yield f'first-{len(parts)} ::= lines (heading [^\\n]+ lines){{0,8}} "Done."'
    yield f'later-{len(parts)} ::= lines "Done."'


def _parts(request: str) -> list[tuple[str, str]]:
    """Each part, after the words that join it to the one before."""
    joints = [found for found in _JOINT.finditer(request) if found["joint"]]
    starts = [(0, 0), *(found.span() for found in joints if found.start() and terms(request[found.end() :]))]
    return [
        (request[joint:start], request[start:end].rstrip("."))
        for (joint, start), (end, _) in pairwise([*starts, (len(request), 0)])
    ]


def _opening(part: str) -> str:
    return f"({_literal(part)} | {_literal(part[:1].upper() + part[1:])})"


def _call(tool: Tool) -> str:
    """Arguments are named, and come in the order in which they were listed."""
    required = tool.parameters.get("required", ())
    names = [name for name in parameter_order(tool) if re.fullmatch(r"\w[\w-]*", name)]
    written = [f"{_literal(name + '=')} ({_value(name, tool.parameters)})" for name in names] + ["after"]
    if tool.parameters.get("additionalProperties"):
        written.insert(-1, 'field "=" value (", " field "=" value)*')
    needed = sum(name in required for name in names)

    def any_from(first: int) -> str:
        return "".join(f' (", " {one})?' for one in written[first:])

    if needed:
        arguments = ' ", " '.join(written[:needed]) + any_from(needed)
    else:
        arguments = "(" + " | ".join(one + any_from(at + 1) for at, one in enumerate(written)) + ")?"
    name = tool.name if _PLAIN_NAME.fullmatch(tool.name) else json.dumps(tool.name)
    return f'{_literal(name + "(")} {arguments} ")"'


def _value(parameter: str, root: JsonObject) -> str:
    kinds = [kind for option in alternatives(root["properties"][parameter], root) for kind in _kinds(option)]
    return " | ".join(dict.fromkeys([*kinds, "result"])) if kinds else "value"


def _kinds(schema: JsonObject) -> list[str]:
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return [_literal(_python(choice)) for choice in choices]
    return [_KINDS[kind] for kind in types_of(schema) if kind in _KINDS]


def _python(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _literal(text: str) -> str:
    return '"' + re.sub(r'[\\"\x00-\x1f]', lambda special: f"\\x{ord(special[0]):02X}", text) + '"'
