"""How far a plan can go in a rehearsal, where a write is listed and not made, and so has no result."""

import ast
from dataclasses import dataclass, field

from willdo.core.calls import NOT_REHEARSED
from willdo.plans import syntax
from willdo.plans.plan import Step


@dataclass
class Rehearsal:
    unknown: set[str] = field(default_factory=set)
    """The variables whose values would have come from a write."""
    has_stopped: bool = False
    """A step that was left out might have ended the plan, so no later one is sure to run."""

    def obstacle(self, step: Step) -> str | None:
        """Why a step cannot be rehearsed."""
        if self.has_stopped:
            return f"{NOT_REHEARSED} what follows, since the plan might have ended before it."
        if lacking := [name for name in _data_read(step) if name in self.unknown] if self.unknown else []:
            return f"{NOT_REHEARSED} what uses `{lacking[0]}`, which would come from a write."
        return None

    def leave_out(self, step: Step) -> None:
        self.unknown.update(step.assigns, syntax.names_changed(step.tree, step.all_tools))
        self.has_stopped = self.has_stopped or syntax.may_stop(step.tree, step.all_tools)

    def begin(self, step: Step) -> None:
        if self.unknown and isinstance(step.tree.body[0], ast.Assign):
            self.unknown.difference_update(step.assigns)

    def goes_on_without(self, step: Step, call: ast.Call) -> bool:
        """Whether a step of code drops this call's result, or only stores it for later steps."""
        parents = {child: node for node in ast.walk(step.tree) for child in ast.iter_child_nodes(node)}
        value: ast.AST = call
        while _only_holds(parents[value], value):
            value = parents[value]
        match parents[value]:
            case ast.Expr():
                return True
            case ast.Assign([ast.Name(name) | ast.Subscript(ast.Name(name))]):
                pass
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend")):
                pass
            case _:
                return False
        self.unknown.add(syntax.decode(name))
        mentions = (one for one in ast.walk(step.tree) if isinstance(one, ast.Name) and one.id == name)
        return not any(_is_read(one, parents[one]) for one in mentions)


def _only_holds(parent: ast.AST, value: ast.AST) -> bool:
    """Whether an expression passes a value on without looking at it."""
    match parent:
        case ast.List() | ast.Tuple():
            return True
        case ast.Dict(_, values):
            return value in values
        case ast.IfExp(test):
            return value is not test
        case ast.ListComp(item) | ast.DictComp(_, item):
            return value is item
    return False


def _is_read(name: ast.Name, parent: ast.AST) -> bool:
    """Adding to a list or a dictionary does not look at what it holds."""
    match parent:
        case ast.Attribute(_, "append" | "extend"):
            return False
        case ast.Subscript(holder, _, ast.Store()) if holder is name:
            return False
    return isinstance(name.ctx, ast.Load) or isinstance(parent, ast.AugAssign)


def _data_read(step: Step) -> tuple[str, ...]:
    """A call that only comes `after` a step needs nothing of it, but a model is shown that step's result."""
    if step.after and step.code is None and not step.needs_model:
        return step.changed(after=()).reads
    return step.reads
