"""Two other ways to turn a request into calls, for planner_comparison.py.

Both get the worked example of willdo's prompt in their own form, see the tools as willdo lists them, and have
their replies read by willdo's readers. Neither is held to the schema check. Tools answer with made-up
values that can be recognised, and an argument that holds such a value
counts as a reference to the call that gave it.
"""

import re
from dataclasses import replace

import json_repair

from willdo.core.errors import InvalidInput, NotFound
from willdo.core.values import as_text
from willdo.plans import Plan, read_plan
from willdo.plans.asking import ask
from willdo.plans.check import bind
from willdo.plans.listing import list_tool
from willdo.plans.references import names_in

ROUNDS = 6

EXAMPLE_REQUEST = (
    "Find a hotel in Oslo, get the weather in Rome, then book a taxi to the hotel and post the forecast."
)
EXAMPLE = f"""Tools:
book_taxi(to=str) -> {{car: str}}
find_hotel(city=str) -> {{address: str, price: float}}
get_weather(city=str) -> {{forecast: str}}
post(text=str)
rent_bike(days=int) -> {{code: str}}

Request: {EXAMPLE_REQUEST}"""
TASKS = (
    "Write the steps that do the request, and nothing else. Each uses one of the listed tools, and depends "
    "on the steps whose results it needs.",
    EXAMPLE,
    "\n\n".join(
        f"#Task{n}: {task}\n#Tool{n}: {tool}\n#Dependency{n}: {after}\n#ExpectedOutput{n}: {output}"
        for n, task, tool, after, output in [
            (1, "Find a hotel in Oslo", "find_hotel", "None", "The hotel"),
            (2, "Get the weather in Rome", "get_weather", "None", "The forecast"),
            (3, "Book a taxi to the hotel", "book_taxi", "#S1", "The car"),
            (4, "Post the forecast", "post", "#S2", "The post"),
        ]
    ),
)
ARGUMENTS = (
    "Write the arguments of one tool call as a JSON object. "
    "Take values from the request and earlier results.",
    f'Request: {EXAMPLE_REQUEST}\nResult of S1: {{"address": "address 52", "price": 90}}\n'
    "Task: Book a taxi to the hotel\nTool: book_taxi(to=str)",
    '{"to": "address 52"}',
)
LOOP = (
    "Do the request with the listed tools, one call in each reply. You are then given its result, whose "
    "values you can use. When the request is done, reply DONE.",
    EXAMPLE,
    *('find_hotel(city="Oslo")', 'Result: {"address": "address 52", "price": 90}'),
    *('get_weather(city="Rome")', 'Result: {"forecast": "forecast 64"}'),
    *('book_taxi(to="address 52")', 'Result: {"car": "car 18"}'),
    *('post(text="forecast 64")', "Result: {}"),
    "DONE",
)


async def tasks_then_arguments(request, context):
    """One call for the `#Task1:` form, and one more for each step's arguments."""
    reply = await ask(context, "plan", *TASKS, await _question(request, context))
    made = Trajectory()
    try:
        for step in read_plan(reply.text).steps:
            if step.tool:
                await _fill_and_call(step, request, made, context)
    except (InvalidInput, NotFound):
        return None
    return made.plan()


async def _fill_and_call(step, request, made, context):
    tool, args = await context.tools.find(step.tool), step.args or {}
    if step.args is None and tool.parameters["properties"]:
        results = "".join(
            f"Result of {id}: {as_text(made.results[id])}\n" for id in step.after if id in made.results
        )
        listed = list_tool(replace(tool, output=None))
        question = f"Request: {request}\n{results}Task: {step.task}\nTool: {listed}"
        args = json_repair.loads((await ask(context, "arguments", *ARGUMENTS, question)).text)
        args = args.get("arguments", args) if isinstance(args, dict) and len(args) < 3 else args
    made.call(step.id, tool, args if isinstance(args, dict) else {})


async def call_by_call(request, context):
    """The usual loop: a call, its result, the next call. It ends on prose, a repeat, or after ROUNDS."""
    turns, made, seen = [*LOOP, await _question(request, context)], Trajectory(), []
    for _ in range(ROUNDS):
        reply = await ask(context, "call", *turns)
        line = re.search(r"\w+\(.*\)", reply.text)
        if not line or line[0] in seen:
            break
        seen.append(line[0])
        try:
            step = read_plan(line[0]).steps[0]
            tool = await context.tools.find(step.tool)
            result = as_text(made.call(f"S{len(seen)}", tool, bind(step, tool).args))
        except (InvalidInput, NotFound) as error:
            result = f"error: {error}"
        turns += [line[0], f"Result: {result}"]
    return made.plan()


class Trajectory:
    def __init__(self):
        self.steps, self.results, self.sources = [], {}, {}

    def call(self, id, tool, args):
        self.steps.append(
            {"id": id, "tool": tool.name, "args": {n: self._traced(v) for n, v in args.items()}}
        )
        fields = tool.output["properties"]
        self.results[id] = {name: self._made_up(id, name, field) for name, field in fields.items()}
        return self.results[id]

    def plan(self):
        return Plan.from_json(self.steps) if self.steps else None

    def _made_up(self, id, name, field):
        mark = 7311 + 137 * len(self.sources)
        self.sources[str(mark)] = f"${{{id}.{name}}}"
        text = f"{name} {mark}"
        return {"number": mark, "integer": mark, "array": [text]}.get(field.get("type"), text)

    def _traced(self, value):
        found = [reference for mark, reference in self.sources.items() if mark in as_text(value)]
        # A result that is named and not copied is given the benefit of the doubt.
        fields = {reference.partition(".")[2][:-1]: reference for reference in self.sources.values()}
        named = [fields[name] for name in fields if _names(value, name)]
        return " ".join(found or named) or as_text(value).replace("${", "{")


def _names(value, field):
    try:
        return bool(names_in(value)) and field in as_text(value)
    except InvalidInput:
        return False


async def _question(request, context):
    listed = "\n".join(map(list_tool, await context.tools.all()))
    return f"Tools:\n{listed}\n\nRequest: {request}"
