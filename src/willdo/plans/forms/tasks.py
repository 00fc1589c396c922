"""The plan-execute text form: blocks of `#Task1:`, `#Server1:`, `#Tool1:` and `#Dependency1:`."""

import re

from willdo.core.errors import InvalidInput
from willdo.core.values import JsonObject, shorten
from willdo.plans.references import escape

FIRST_TASK = re.compile(r"^[ \t*-]*#[ \t]*(?:Task|Tool)[ \t]*\d{1,9}[ \t*]*:", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(r"[\s*-]*#\s*([a-z][a-z_ ]{2,20}?)\s?(\d{1,9})\s*(?:\*\*)?:(?:\*\*)?(.*)", re.IGNORECASE)
_FIELDS = {"task", "server", "tool", "dependency", "expectedoutput"}
_ALSO_CALLED = {"agent": "server", "dependencies": "dependency"}
_NOTHING = {"", "none", "null", "n/a", "-"}


def read_tasks(text: str) -> list[JsonObject]:
    return [_step(number, block) for number, block in _blocks(text).items()]


def _blocks(text: str) -> dict[int, dict[str, str]]:
    blocks: dict[int, dict[str, list[str]]] = {}
    running_on: list[str] = []
    for place, line in enumerate(text.split("\n"), 1):
        if field := _FIELD.match(line):
            name = re.sub("[_ ]", "", field[1].lower())
            name = _ALSO_CALLED.get(name, name)
            block = blocks.setdefault(int(field[2]), {})
            if name in block:
                raise InvalidInput(f"line {place}: #{field[1]}{field[2]} is given twice. Number it anew.")
            if name not in _FIELDS:
                known = "Task, Server, Tool, Dependency or ExpectedOutput"
                raise InvalidInput(f"line {place}: #{field[1]} is not a field. Use {known}.")
            block[name] = [field[3].strip()]
            running_on = block[name] if name in ("task", "expectedoutput") else []
        elif line.strip() and not line.lstrip().startswith("```"):
            running_on.append(line.strip())
        elif any(running_on):
            running_on = []
    return {
        number: {name: "\n".join(lines).strip() for name, lines in block.items()}
        for number, block in blocks.items()
    }


def _step(number: int, block: dict[str, str]) -> JsonObject:
    if not block.get("task"):
        raise InvalidInput(f"step {number} has no #Task{number}: line. Say what it is to do.")
    server, tool = (_name(block.get(field, "")) for field in ("server", "tool"))
    if server and tool and not tool.lower().startswith(f"{server.lower()}."):
        tool = f"{server}.{tool}"
    dependency = block.get("dependency", "")
    after = [f"S{int(step)}" for step in re.findall(r"\d{1,9}", dependency)]
    if not after and _name(dependency):
        raise InvalidInput(f"#Dependency{number} is {shorten(dependency, 50)!r}. Write None, or #S1, #S2.")
    task, expect = escape(block["task"]), block.get("expectedoutput")
    return {"id": f"S{number}", "tool": tool, "task": task, "after": after, "expect": expect}


def _name(written: str) -> str | None:
    """Without quotes, or the signature that a model copies after a tool's name."""
    name = written.partition("(")[0].strip(" \t`'\"*.")
    return None if name.lower() in _NOTHING else name
