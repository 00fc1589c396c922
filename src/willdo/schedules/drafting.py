"""What the person asked for, in words or fields, becomes a task that is known to be able to run."""

import re

from pydantic import ConfigDict, Field

from willdo.core import limits
from willdo.core.errors import InvalidInput, NotFound
from willdo.core.values import JsonObject, Record
from willdo.plans import check_plan, load_plan
from willdo.schedules.watching import asks_for_more, watch_plan, watched_in
from willdo.store.schedules import DeliveryTarget, Notify, ScheduleKind, ScheduleTask, Skip
from willdo.tools.tool import Audience, Toolbox
from willdo.when import Reading
from willdo.when.phrase.task import title_of
from willdo.when.request import language_of

_ONLY_IF = re.compile(r"\b(?:(?:tell|alert|notify|warn|ping) me|let me know|only) (?:if|when)\b", re.I)


class Wanted(Record):
    """A field that is left out comes from `request`, or stays as it was."""

    model_config = ConfigDict(extra="forbid", defer_build=False)

    request: str | None = None
    """What and when, in the person's words."""
    rule: JsonObject | str | None = None
    """When: a rule's fields, or words that the parser is sure of."""
    zone: str | None = Field(default=None, max_length=100)
    title: str | None = Field(default=None, max_length=200)
    instruction: str | None = Field(default=None, max_length=limits.GOAL_CHARACTERS)
    kind: ScheduleKind | None = None
    target: DeliveryTarget | None = None
    plan: JsonObject | list[JsonObject] | str | None = None
    """The plan's JSON, or the text of a plan file. An empty text removes the plan."""
    from_run: str | None = Field(default=None, max_length=100)
    """Keep the plan of this run."""
    watch: str | None = Field(default=None, min_length=1, max_length=2_000)
    """A page's address or a workspace file. It stands for a plan that reads it, skipped while unchanged."""
    skip_when: tuple[Skip, ...] | None = Field(default=None, max_length=2)
    notify: Notify | None = None
    catch_up: bool | None = None
    continues: bool | None = None
    granted: tuple[str, ...] | None = Field(default=None, max_length=200)


def as_read(reading: Reading, wanted: Wanted) -> Wanted:
    """Fill in from the words what the fields leave open."""
    read: JsonObject = {"title": reading.title, "instruction": reading.instruction}
    read["target"] = DeliveryTarget(reading.target)
    if not (wanted.plan or wanted.from_run or wanted.watch):
        # "Remind me to watch https://..." is about a film.
        if "remind" not in (wanted.request or "").lower() and (watched := watched_in(reading.instruction)):
            read["watch"] = watched
        else:
            read["kind"] = ScheduleKind(reading.kind)
    elif reading.leans_on_conversation:
        return wanted  # The words say only when, and the plan says what.
    if _ONLY_IF.search(reading.instruction):
        read["notify"] = Notify.MATTERS
    return wanted.model_copy(
        update={name: value for name, value in read.items() if value and getattr(wanted, name) is None}
    )


async def drafted(before: ScheduleTask, wanted: Wanted, tools: Toolbox) -> ScheduleTask:
    given = {name: value for name, value in wanted if name in ScheduleTask.model_fields and value is not None}
    if wanted.request:
        given["language"] = language_of(wanted.request)
    if wanted.watch:
        given = _watching(wanted.watch, given.get("instruction", before.instruction)) | given
    elif wanted.plan and not before.plan:
        given.setdefault("kind", ScheduleKind.PLAN)
    if "instruction" in given and before.title == title_of(before.instruction):
        given.setdefault("title", "")
    if "plan" in given:
        given["plan"] = await _checked(given["plan"], tools)
    if wanted.granted:
        given["granted"] = tuple([await _named(name.strip(), tools) for name in wanted.granted])
    return _whole(before.model_copy(update=given))


def _watching(place: str, instruction: str) -> JsonObject:
    watch = {"plan": watch_plan(place), "skip_when": (Skip.UNCHANGED,)}
    if asks_for_more(instruction):
        return watch | {"kind": ScheduleKind.TASK}
    return watch | {"kind": ScheduleKind.PLAN, "instruction": f"Watch {place}"}


async def _checked(written: JsonObject | list[JsonObject] | str, tools: Toolbox) -> JsonObject | None:
    if written == "":
        return None
    plan = await load_plan(written)
    return (await check_plan(plan, tools.for_audience(Audience.PLAN), ["firing"])).to_json()


async def _named(name: str, tools: Toolbox) -> str:
    """A misspelt grant would show only when the firing stopped to ask."""
    try:
        return name if re.fullmatch(r"[^*]+\*", name) else (await tools.find(name)).name
    except NotFound as error:
        raise InvalidInput(str(error)) from None


def _whole(task: ScheduleTask) -> ScheduleTask:
    problems = {
        "A plan schedule needs a plan. Give one, or choose another kind.": (
            task.kind is ScheduleKind.PLAN and not task.plan
        ),
        "It does not say what to do. Add an instruction.": (
            task.kind is not ScheduleKind.PLAN and not (task.instruction + task.title).strip()
        ),
        "A reminder runs no plan. Make it a task or a plan.": (
            task.kind is ScheduleKind.REMINDER and task.plan
        ),
        "Skipping compares what a plan's tools return. Give a plan, or a page or file to watch.": (
            task.skip_when and not task.plan
        ),
    }
    if problem := next((problem for problem, found in problems.items() if found), None):
        raise InvalidInput(problem)
    steps = ", ".join(step["id"] for step in (task.plan or {}).get("steps", ()))
    title = " ".join(task.title.split()) or title_of(task.instruction) or title_of(f"Plan: {steps}")
    return task.model_copy(update={"title": title, "instruction": task.instruction.strip() or title})
