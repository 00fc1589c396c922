"""Example turns for a model that writes its calls as text. A small one follows turns better than rules."""

import re
from collections.abc import Collection
from itertools import groupby

from willdo.core.messages import Message, Role
from willdo.core.prompts import Prompts
from willdo.models.reading.label import LABEL

_CALLED = re.compile(r"^([\w-]+)\(", re.MULTILINE)


def example_turns(purpose: str, offered: Collection[str], now: str, prompts: Prompts) -> list[Message]:
    """The part of the system message that changes comes after them, so that a cached prefix holds them."""
    written = prompts.render("chat_examples" if purpose == "chat" else "job_examples")
    examples = [
        example
        for example in re.split(r"^---\s*$", written, flags=re.MULTILINE)
        if all(name in offered for name in _CALLED.findall(example))
    ]
    if not any(map(_CALLED.search, examples)):
        examples = [prompts.render("call_example")]
    ending = f"Those were examples. The real conversation starts here.\n{now}".strip()
    return [
        *(turn for example in examples for turn in _turns(example)),
        Message(role=Role.USER, text=ending),
        Message(role=Role.ASSISTANT, text=f"{LABEL} Understood."),
    ]


def _turns(example: str) -> list[Message]:
    """The person's lines start with `>`."""
    lines = filter(str.strip, example.splitlines())
    return [
        Message(role=role, text="\n".join(line.removeprefix(">").strip() for line in run))
        for role, run in groupby(lines, lambda line: Role.USER if line.startswith(">") else Role.ASSISTANT)
    ]
