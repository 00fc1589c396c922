"""A right program for each request of the office, and plain Python to run one with no willdo in between.

In `programs/`, a line that calls `think` ends in `# thinks JSON`, which is what a model should answer.
"""

import ast
import json
import math
import re
from datetime import date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from willdo.evaluation.office.checks import judge
from willdo.evaluation.office.tools import NOW, Office

_THOUGHT = re.compile(r"  # thinks (.*)")
_WRITTEN = {
    id: text
    for file in (Path(__file__).parent / "programs").glob("*.txt")
    for id, _, text in (part.partition("\n") for part in file.read_text("utf-8").split("## ")[1:])
}
PROGRAMS = {id: _THOUGHT.sub("", text).strip() for id, text in _WRITTEN.items()}
THOUGHTS = {id: _THOUGHT.findall(text) for id, text in _WRITTEN.items()}
_TOOLS = [tool.name for tool in Office().tools()]


class _Declined(Exception):
    pass


class _Fields(dict):
    __getattr__ = dict.__getitem__


def verdict_of(request, program):
    office, thoughts = Office(), map(json.loads, THOUGHTS[request.id])

    def decline(why):
        raise _Declined(why)

    def tool(name):
        return lambda **args: json.loads(json.dumps(office.call(name, args)), object_hook=_Fields)

    names = {"date": date, "datetime": datetime, "timedelta": timedelta, "json": json, "re": re, "math": math}
    names |= {"today": NOW.date(), "now": NOW, "decline": decline, "ask": lambda question: "I don't know."}
    names["think"] = lambda *data, _returns: next(thoughts)
    for name in _TOOLS:
        server, action = name.split(".")
        setattr(names.setdefault(server, SimpleNamespace()), action, tool(name))
    lines = ast.parse(program).body
    last = lines.pop().value if lines and isinstance(lines[-1], ast.Expr) else ast.Constant("Done.")
    try:
        exec(ast.unparse(lines), names)
        return judge(request, office, True, str(eval(ast.unparse(last), names)))[0]
    except _Declined as why:
        return judge(request, office, False, str(why))[0]
