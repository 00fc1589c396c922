"""willdo's planner against two baselines, on NESTFUL requests and a real model. docs/plans.md has the method.

    python benchmarks/planner_comparison.py NESTFUL_FOLDER http://127.0.0.1:8080/v1 --replies replies.jsonl

Every reply is kept in the replies file, so a stopped run resumes and a finished one is scored again at once.
Use one file for each model. The key, if the endpoint needs one, is OPENAI_API_KEY.
"""

import argparse
import asyncio
import json
import os
import random
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx2
from planner_baselines import call_by_call, tasks_then_arguments

from willdo.core.branches import Answers
from willdo.core.errors import ModelError
from willdo.core.model import Reply
from willdo.core.prompts import Prompts
from willdo.core.values import derived_id
from willdo.evaluation.nestful import load_cases, score
from willdo.plans.planner import write_plan
from willdo.tools.tool import Audience, Context

METHODS = {
    "willdo": write_plan,
    "no-grammar": write_plan,
    "tasks": tasks_then_arguments,
    "loop": call_by_call,
}
UNSOUND = (45, 81, 85, 93)
"""These disagree with their own tool specs."""
HELD_OUT = 30
OTHER_TOOLS = 3
WINDOW = 4096
REPLY_TOKENS = 350
NOW = datetime(2027, 1, 15, 9, tzinfo=UTC)


async def main(options):
    cases = [case for case in load_cases(options.path) if case.index not in UNSOUND]
    tuning, held_out = split(cases)
    chosen = tuning[slice(*options.tuning)] if options.tuning else held_out
    replies, slots = Replies(options), asyncio.Semaphore(options.at_once)

    async def in_turn(method, case):
        async with slots:
            return await attempt(method, case, replies, options)

    # Request by request, so that a run that is stopped has compared the methods on the same ones.
    pairs = [(method, case) for case in chosen for method in options.methods]
    rows = await asyncio.gather(*(in_turn(*pair) for pair in pairs))
    results = {method: rows[place :: len(options.methods)] for place, method in enumerate(options.methods)}
    shared = [index for index in range(len(chosen)) if all(rows[index] for rows in results.values())]
    report({method: [rows[index] for index in shared] for method, rows in results.items()}, len(chosen))


def split(cases):
    """The requests to tune on, and those to judge by, which are none of the first 60 to tune on."""
    first = random.Random(0).sample(cases, 30)
    others = [case for case in cases if case not in first]
    random.Random(1).shuffle(others)
    held_out = random.Random(2).sample(others[30:], HELD_OUT)
    return first + [case for case in others if case not in held_out], held_out


def report(results, asked):
    print(
        "| method | requests | right tools | right graph | right arguments | model calls | tokens a request |"
    )
    print("|---" * 7 + "|")
    for method, rows in results.items():
        counts = [sum(row[name] for row in rows) for name in ("tools", "edges", "arguments", "model_calls")]
        tokens = sum(row["input_tokens"] + row["output_tokens"] for row in rows) // max(len(rows), 1)
        print(f"| {method}", f"{len(rows)} of {asked}", *counts, f"{tokens:,} |", sep=" | ")


class NotAskedYet(Exception):
    pass


async def attempt(method, case, replies, options):
    model = Counting(replies, held=method == "willdo")
    context = Context(
        *("owner", "run", "", Audience.PLAN, ZoneInfo("UTC"), lambda: NOW, model),
        *(None, case.shown(OTHER_TOOLS), Prompts(options.prompts), print, Answers()),
    )
    try:
        plan = await METHODS[method](case.request, context)
    except ModelError:
        plan = None
    except NotAskedYet:
        return None
    row = {**asdict(score(plan, case.gold)), **model.used}
    print(method, case.index, json.dumps(row), flush=True)
    if options.tuning and not row["edges"]:
        print(case.request, "GOLD", case.gold.lines(), *model.transcript, "", sep="\n", flush=True)
    return row


class Counting:
    """The model, for one attempt."""

    def __init__(self, replies, held):
        self.replies, self.held, self.transcript = replies, held, []
        self.used = {"model_calls": 0, "input_tokens": 0, "output_tokens": 0}

    async def window(self):
        return WINDOW

    async def reply(self, request, on_delta=None):
        messages = [{"role": "system", "content": request.system}]
        messages += [{"role": message.role, "content": message.text} for message in request.messages]
        body = {"messages": messages, "stop": ["\n"] if request.purpose == "call" else []}
        if request.grammar and self.held:
            body["grammar"] = request.grammar
        kept = await self.replies.to(body)
        self.transcript += [f"ASKED {messages[-1]['content']}"] * bool(self.transcript) + [
            f"REPLY\n{kept['text']}"
        ]
        for name in self.used:
            self.used[name] += kept.get(name, 1)
        return Reply(text=kept["text"], cut_short=kept["cut_short"])


class Replies:
    def __init__(self, options):
        self.options = options
        lines = options.replies.read_text().splitlines() if options.replies.exists() else []
        self.kept = {reply["key"]: reply for reply in map(json.loads, lines)}

    async def to(self, body):
        key = derived_id(json.dumps(body))
        if key not in self.kept:
            if self.options.so_far:
                raise NotAskedYet
            self.kept[key] = {"key": key, **await self._ask(body)}
            with self.options.replies.open("a") as file:
                file.write(json.dumps(self.kept[key]) + "\n")
        return self.kept[key]

    async def _ask(self, body):
        body = {**body, "model": self.options.model, "temperature": 0, "max_tokens": REPLY_TOKENS}
        headers = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
        async with httpx2.AsyncClient(timeout=None, headers=headers) as client:
            response = await client.post(f"{self.options.endpoint}/chat/completions", json=body)
        answer = response.raise_for_status().json()
        return {
            "text": answer["choices"][0]["message"]["content"],
            "cut_short": answer["choices"][0]["finish_reason"] == "length",
            "input_tokens": answer["usage"]["prompt_tokens"],
            "output_tokens": answer["usage"]["completion_tokens"],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("--model", default="default")
    parser.add_argument("--replies", type=Path, required=True)
    parser.add_argument("--at-once", type=int, default=1, help="as many as the endpoint has slots")
    parser.add_argument("--so-far", action="store_true", help="score the kept replies, and ask for no more")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--prompts", type=Path, default=Path("prompts"), help="a folder of prompts to try")
    parser.add_argument(
        "--tuning", nargs=2, type=int, metavar=("FROM", "TO"), help="not the held-out requests"
    )
    asyncio.run(main(parser.parse_args()))
