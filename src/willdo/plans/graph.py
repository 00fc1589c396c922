"""Which steps each step must wait for, so that a plan runs side by side and still means what it says."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import TopologicalSorter

from willdo.plans import syntax
from willdo.plans.plan import Plan, Step


@dataclass(frozen=True)
class Node:
    step: Step
    uses: tuple[str, ...]
    """The ids of the steps whose results it reads."""
    needs: tuple[str, ...]
    """The ids of the steps that it waits for: those that it uses, and those that must come first."""
    is_exclusive: bool = False
    """It runs alone: after every earlier line, and before every later one."""


def graph_of(plan: Plan, read_only: Collection[str] = ()) -> dict[str, Node]:
    """Each step by its id. Any tool that is not in `read_only` is taken to write."""
    if plan.in_order:
        return _from_top_to_bottom(plan, read_only)
    ids = {step.id for step in plan.steps}
    uses = {step.id: tuple(name for name in step.reads if name in ids) for step in plan.steps}
    return {step.id: Node(step, uses[step.id], uses[step.id]) for step in plan.steps}


def plan_lines(plan: Plan) -> str:
    """The plan as call lines. Those run from the top, so a graph's steps come after the ones they need."""
    if plan.in_order:
        return plan.lines()
    nodes = graph_of(plan)
    places = {id: place for place, id in enumerate(nodes)}
    if all(places[needed] < places[id] for id, node in nodes.items() for needed in node.needs):
        return plan.lines()
    order = TopologicalSorter({id: node.needs for id, node in nodes.items()}).static_order()
    return "\n".join(nodes[id].step.line for id in order)


def _from_top_to_bottom(plan: Plan, read_only: Collection[str]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    setters: dict[str, str] = {}
    mentioned: set[str] = set()
    functions: set[str] = set()
    barrier: tuple[str, ...] = ()
    open_ends: dict[str, None] = {}
    for step in plan.steps:
        uses = tuple(dict.fromkeys(setters[name] for name in step.reads if name in setters))
        changed = syntax.names_changed(step.tree, step.all_tools)
        # A function can read, change and call anything, and so can whatever holds one.
        has_function = syntax.defines_function(step.tree) or not functions.isdisjoint(step.reads)
        is_exclusive = (
            has_function
            or bool(changed)
            or not mentioned.isdisjoint(step.assigns)
            or syntax.may_stop(step.tree, step.all_tools)
            or (step.tool is not None and step.tool not in read_only)
            or (step.code is not None and bool(syntax.call_sites(step.tree, step.tools)))
        )
        needs = tuple(dict.fromkeys([*uses, *(open_ends if is_exclusive else barrier)]))
        nodes[step.id] = Node(step, uses, needs, is_exclusive)
        open_ends = {id: None for id in open_ends if id not in needs} | {step.id: None}
        barrier = (step.id,) if is_exclusive else barrier
        setters |= dict.fromkeys([*step.assigns, *changed], step.id)
        mentioned.update(step.reads, step.assigns)
        functions.update([*step.assigns, *changed] if has_function else ())
    return nodes
