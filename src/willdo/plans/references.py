"""`${...}` in a plan's values: finding it, writing it, and knowing which steps it reads."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.values import Json, shorten

ITEM = "item"
EXPRESSION_CHARACTERS = 10_000

_OPENING = re.compile(r"\$\$?\{")
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`"""
_BRACES = re.compile(rf"""{_QUOTED}|[{{}}'"`]""", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAMES = re.compile(rf"(\.\s*)?({_QUOTED}|{_NAME.pattern})(\s*[(:])?", re.DOTALL)
# In these only the first child sees the steps. The others see what the first one found.
_CHAINS = {"subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection"}


@dataclass(frozen=True)
class Reference:
    expression: str

    def __str__(self) -> str:
        return f"${{{self.expression}}}"

    @property
    def tree(self) -> Any:
        return _parse(self.expression)

    def names(self) -> list[str]:
        """The steps and variables that it reads."""
        found, nodes = [], [self.tree]
        while nodes:
            node = nodes.pop()
            if node["type"] == "field":
                found.append(node["value"])
            elif node["type"] in ("current", "identity"):
                raise InvalidInput(f"{shorten(str(self), 100)} must start from a step's id.")
            elif node["type"] in _CHAINS:
                nodes.append(node["children"][0])
            elif node["type"] != "expref":
                nodes.extend(reversed(node["children"]))
        return found

    def renamed(self, names: dict[str, str]) -> "Reference":
        def rename(match: re.Match[str]) -> str:
            name = json.loads(match[2]) if match[2][0] == '"' else match[2]
            return quoted(names[name]) if name in roots and not match[1] and not match[3] else match[0]

        roots = names.keys() & self.names()
        return Reference(_NAMES.sub(rename, self.expression))


def split(text: str) -> list[str | Reference]:
    """A string's plain text and references, in order."""
    parts: list[str | Reference] = []
    plain, position = [], 0
    while opening := _OPENING.search(text, position):
        plain.append(text[position : opening.start()])
        position = opening.end()
        if opening[0] == "$${":
            plain.append("${")
        else:
            end = _closing(text, position)
            parts += ["".join(plain), Reference(text[position:end].strip())]
            plain, position = [], end + 1
    return [part for part in (*parts, "".join(plain) + text[position:]) if part]


def join(parts: list[str | Reference]) -> str:
    """The string that `split` reads as these parts."""
    written, plain = [], ""
    for part in parts:
        if isinstance(part, str):
            plain += part
            continue
        # A dollar sign just before a reference would turn it into the escape.
        text = plain.rstrip("$")
        dollars = f"${{'{plain[len(text) :]}'}}" if text != plain else ""
        written += [escape(text), dollars, str(part)]
        plain = ""
    return "".join([*written, escape(plain)])


def escape(text: str) -> str:
    return text.replace("${", "$${")


def quoted(name: str) -> str:
    """A step's id or a field's name as JMESPath spells it."""
    return name if _NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def alone(value: Json) -> Reference | None:
    """The reference that is the whole of a value, and so keeps its JSON type."""
    parts = split(value) if isinstance(value, str) else []
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Reference) else None


def references_in(value: Json) -> Iterator[Reference]:
    if isinstance(value, str):
        yield from (part for part in split(value) if isinstance(part, Reference))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references_in(item)


def names_in(value: Json) -> list[str]:
    return list(dict.fromkeys(name for reference in references_in(value) for name in reference.names()))


def map_strings(value: Json, change: Callable[[str], Json]) -> Json:
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def map_references(value: Json, change: Callable[[Reference], Reference]) -> Json:
    return map_strings(
        value, lambda text: join([part if isinstance(part, str) else change(part) for part in split(text)])
    )


def _closing(text: str, start: int) -> int:
    depth = 1
    for token in _BRACES.finditer(text, start):
        if token[0] in ("'", '"', "`"):
            break
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.start()
    raise InvalidInput(
        f"{shorten(text[start - 2 :], 60)} is never closed. Close it with }}, or write $${{ for plain text."
    )


@lru_cache(maxsize=4096)
def _parse(expression: str) -> Any:
    shown = shorten(f"${{{expression}}}", 100)
    if len(expression) > EXPRESSION_CHARACTERS:
        raise TooLarge(f"{shown} is longer than {EXPRESSION_CHARACTERS:,} characters. Split it.")
    try:
        return jmespath.compile(expression).parsed
    except (JMESPathError, ValueError, RecursionError):
        raise InvalidInput(
            f"{shown} is not a JMESPath expression. Write it as in ${{step.field[0]}}, with a number in "
            "backticks and a name that holds a hyphen or space in double quotes, or write $${ for plain text."
        ) from None
