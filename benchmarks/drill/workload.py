"""A busy person, who starts all kinds of work, answers and cancels, and notes what was accepted."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import httpx2

from tests.support.client import agui_input
from tests.support.scripted_model import Turn

MOST_ACTIVE = 12


@dataclass
class Ledger:
    runs: dict = field(default_factory=dict)
    """The effects that each accepted run must have had if it is done."""
    schedules: dict = field(default_factory=dict)
    """The effect of each accepted one-off schedule, if it has one."""
    answered: set = field(default_factory=set)
    reopened: set = field(default_factory=set)
    cancelled: set = field(default_factory=set)
    approved: set = field(default_factory=set)
    doubts: int = 0


def script(body):
    """A write, then for a job a question, then an answer. It keeps no state across requests."""
    mark = re.search(r"mark-\d+", json.dumps(body["messages"][1:]))[0]
    is_job = "ask_user" in json.dumps(body["tools"])
    calls = [("effects.write", {"mark": mark}), *[("ask_user", {"question": "Go on?"})] * is_job]
    made = sum(message["role"] == "tool" for message in body["messages"])
    return (
        Turn(calls=[calls[made]], delay=0.05)
        if made < len(calls)
        else Turn("All done now.", chunk_delay=0.02)
    )


def step(name, tool, mark, **fields):
    return {"id": name, "tool": f"effects.{tool}", "args": {"mark": f"{mark}-{name}"}, **fields}


class Person:
    def __init__(self, nodes, random, effects, repeats_in_doubt):
        self.ledger = Ledger()
        self._nodes = nodes
        self._random = random
        self._effects = effects
        self._repeats_in_doubt = repeats_in_doubt
        self._marks = (f"mark-{number}" for number in count())

    async def keep_busy(self):
        actions = [
            self.start_plan,
            self.start_job,
            self.chat,
            self.schedule,
            self.cancel,
            *[self.answer_all] * 3,
        ]
        while True:
            with suppress(httpx2.TransportError, TimeoutError):
                async with asyncio.timeout(5), self._random.choice(self._nodes).connect() as http:
                    active = (await http.get("/api/runs?active=true&brief=true")).json().get("items", [])
                    action = self._random.choice(actions) if len(active) < MOST_ACTIVE else self.answer_all
                    await action(http, active)
            await asyncio.sleep(self._random.uniform(0.02, 0.2))

    async def start_plan(self, http, active):
        mark = next(self._marks)
        steps = [step("a", "write", mark), step("r", "read", mark), step("gated", "gated", mark, after=["r"])]
        await self._start(http, {"plan": {"steps": steps}}, [f"{mark}-a", f"{mark}-gated"])

    async def start_job(self, http, active):
        mark = next(self._marks)
        await self._start(http, {"goal": mark}, [mark])

    async def chat(self, http, active):
        mark = next(self._marks)
        async with http.stream("POST", "/agui", json=agui_input(mark, thread=mark)) as response:
            async for line in response.aiter_lines():
                if "RUN_STARTED" in line:
                    # A turn goes on whatever a call's outcome, so being done promises no effect.
                    self.ledger.runs[json.loads(line[5:])["metadata"]["willdoRunId"]] = []
                    return

    async def schedule(self, http, active):
        mark, has_plan = next(self._marks), self._random.random() < 0.5
        plan = {"rule": "in 2 seconds", "title": mark, "plan": {"steps": [step("due", "write", mark)]}}
        response = await http.post(
            "/api/schedules", json=plan if has_plan else {"request": "remind me in 2 seconds to stretch"}
        )
        if response.status_code == 201:
            self.ledger.schedules[response.json()["id"]] = f"{mark}-due" if has_plan else None

    async def cancel(self, http, active):
        if own := [run["id"] for run in active if run["id"] in self.ledger.runs]:
            run_id = self._random.choice(own)
            if (await http.post(f"/api/runs/{run_id}/cancel")).status_code == 200:
                self.ledger.cancelled.add(run_id)

    async def answer_all(self, http, active):
        answered_before = set(self.ledger.answered)
        for question in (await http.get("/api/questions")).json().get("items", []):
            self.ledger.reopened |= {question["id"]} & answered_before
            response = await http.post(
                f"/api/questions/{question['id']}/answer", json=self._answer_to(question)
            )
            if response.status_code == 200:
                self.ledger.answered.add(question["id"])
                self.ledger.doubts += question["kind"] == "unknown_outcome"

    def _answer_to(self, question):
        if question["kind"] == "question":
            return {"text": "Yes"}
        mark = question["args"]["mark"]
        if question["kind"] == "unknown_outcome":
            return {"approved": self._repeats_in_doubt and mark not in self._effects.read_text().split()}
        if is_approved := self._random.random() < 0.9:
            self.ledger.approved.add(mark)
        return {"approved": is_approved}

    async def _start(self, http, body, effects):
        response = await http.post("/api/runs", json=body)
        if response.status_code == 201:
            self.ledger.runs[response.json()["id"]] = effects
