"""After a failure: a second plan that keeps what was finished and repeats no effect."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count

from willdo.core.calls import CallStatus
from willdo.core.events import StepStatus
from willdo.core.values import shorten
from willdo.plans.asking import Room, within
from willdo.plans.endings import Ending, Fault, not_done
from willdo.plans.executor import dependencies
from willdo.plans.plan import Plan, Step
from willdo.plans.planner import write_plan
from willdo.plans.references import map_references
from willdo.plans.steps import Earlier, signature
from willdo.tools.results import shape
from willdo.tools.tool import Context

NOTICE = "A step failed, so the model saw the errors and planned again."


@dataclass(frozen=True)
class Replan:
    first: Plan
    endings: Mapping[str, Ending]
    reads: Collection[str]
    """The read-only tools. A read may be made again, since a new write may have changed what it finds."""

    async def write(self, request: str, context: Context) -> Plan:
        size = Room(await context.model.window()).window * 3 // 8
        note = "\n\n" + within(size + 400, lambda most: self._note(most, context))
        return await write_plan(request, context, note=note, earlier=self._kept_steps, complete=self._merge)

    def earlier(self) -> Earlier:
        settled = {
            signature(call.tool, call.args): call
            for ending in self.endings.values()
            for call in ending.calls
            if call.status in (CallStatus.DENIED, CallStatus.UNKNOWN)
            or (call.status is CallStatus.DONE and (ending.fault or call.tool not in self.reads))
        }
        return Earlier({step.id: self.endings[step.id] for step in self._kept_steps}, settled)

    def abandoned(self, second: Plan) -> dict[str, Ending]:
        """The unfinished steps whose place nothing in the second plan has taken."""
        new = [step for step in second.steps if step not in self._kept_steps]
        ids, tools = {step.id for step in new}, {step.tool for step in new}
        other_ways = len(tools - {step.tool for step in self.first.steps} - {None})
        left = [s for s in self._open_steps if s.id not in ids and s.tool and s.tool not in tools]
        failed = [step for step in left if self.endings[step.id].status is StepStatus.FAILED]
        return {step.id: self.endings[step.id] for step in left if step not in failed[:other_ways]}

    @cached_property
    def _kept_steps(self) -> list[Step]:
        """A step that was skipped for a refusal keeps the failed steps that it names, so they stay failed."""
        needs = dependencies(self.first)
        kept = {id for id, ending in self.endings.items() if ending.fault is not Fault.FAILED}
        for id in reversed(list(TopologicalSorter(needs).static_order())):
            kept.update(needs[id] if id in kept else ())
        return [step for step in self.first.steps if step.id in kept]

    @cached_property
    def _open_steps(self) -> list[Step]:
        kept = {step.id for step in self._kept_steps}
        return [step for step in self.first.steps if step.id not in kept]

    def _note(self, characters: int, context: Context) -> str:
        """Errors and shapes, but no data: what a tool returned must not be able to add steps."""
        finished = [f"{shorten(step.line(), 200)}  # {self._state(step)}" for step in self._kept_steps]
        parts = {
            "finished": "\n".join(finished) or "(none)",
            "unfinished": "\n".join(shorten(step.line(), 300) for step in self._open_steps),
            "errors": not_done(self.endings) or "",
        }
        share = max(characters // 3, 1)
        return context.prompts.render("plan_again", **{name: shorten(parts[name], share) for name in parts})

    def _state(self, step: Step) -> str:
        ending = self.endings[step.id]
        return shorten(shape(ending.result), 200) if ending.status is StepStatus.DONE else "not to be done"

    def _merge(self, written: Plan) -> Plan:
        new = self._without_clashes(written)
        return Plan(steps=(*self._kept_steps, *new, *self._carried(new)))

    def _without_clashes(self, written: Plan) -> list[Step]:
        """A finished step that is written again is dropped. Another step under its id gets a new one."""
        kept = {step.id: step for step in self._kept_steps}
        taken = {step.id for step in (*self.first.steps, *written.steps)}
        effects = {_work(step): step.id for step in self._kept_steps if step.tool not in self.reads}
        renamed: dict[str, str] = {}
        steps = []
        for step in written.steps:
            step = step.with_values(lambda value: map_references(value, lambda one: one.renamed(renamed)))
            step = step.changed(after=[renamed.get(id, id) for id in step.after])
            if step.id in kept and _work(step) == _work(kept[step.id]):
                continue
            if step.id not in kept and (done := effects.get(_work(step))):
                renamed[step.id] = done
                continue
            if step.id in kept:
                renamed[step.id] = next(id for n in count(2) if (id := f"{step.id}_{n}") not in taken)
                step = step.changed(id=renamed[step.id])
            steps.append(step)
        return steps

    def _carried(self, new: list[Step]) -> list[Step]:
        """Skipped steps that the model did not write again, and whose inputs will now exist."""
        ids, tools = {step.id for step in (*self._kept_steps, *new)}, {step.tool for step in new}
        needs, waiting = dependencies(self.first), {step.id: step for step in self._open_steps}
        carried = []
        for id in TopologicalSorter(needs).static_order():
            is_free = id not in ids and self.endings[id].status is StepStatus.SKIPPED
            if is_free and waiting[id].tool not in tools and ids.issuperset(needs[id]):
                carried.append(waiting[id])
                ids.add(id)
        return carried


def _work(step: Step) -> str:
    return signature(step.tool, step.values)
