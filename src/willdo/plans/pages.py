"""A tool often returns a page: an object around one list of rows. A model may use the page as that list."""

import ast
from collections import defaultdict
from collections.abc import Mapping

from willdo.core.values import Json, JsonObject
from willdo.plans import syntax
from willdo.plans.plan import Plan, Step
from willdo.plans.rewriting import TAKES_ROWS
from willdo.tools.results import shape_of


def is_page(result: Json) -> bool:
    return isinstance(result, dict) and rows_field(shape_of(result, depth=1)) is not None


def rows_field(shape: JsonObject) -> str | None:
    """A page's list. A record that has one list among its fields, such as an order's items, is no page."""
    kinds = {
        name: one.get("type") for name, one in shape.get("properties", {}).items() if isinstance(one, dict)
    }
    lists = [name for name in kinds if kinds[name] == "array"]
    is_record = "id" in kinds or list(kinds.values()).count("string") > 1
    return lists[0] if len(lists) == 1 and not is_record else None


def with_rows_named(plan: Plan, shapes: Mapping[str, JsonObject]) -> Plan:
    """`for row in found` becomes `for row in found.rows`, where the shape of `found` leaves one reading."""
    fields = {tool: field for tool, shape in shapes.items() if (field := rows_field(shape))}
    sources: dict[str, set[str | None]] = defaultdict(set)
    for step in plan.steps:
        assignments = [node for node in ast.walk(step.tree) if isinstance(node, ast.Assign)]
        values = {target: node.value for node in assignments for target in node.targets}
        for node in ast.walk(step.tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                sources[node.id].add(fields.get(syntax.called_name(values.get(node, node)) or ""))
            elif isinstance(node, ast.arg):
                sources[node.arg].add(None)
    variables = {name: field for name, found in sources.items() if len(found) == 1 and (field := found.pop())}
    return Plan(
        steps=tuple(_named(step, fields, variables) if step.has_python else step for step in plan.steps)
    )


def _named(step: Step, tools: Mapping[str, str], variables: Mapping[str, str]) -> Step:
    def rows(node: ast.expr) -> ast.expr:
        field = (
            variables.get(node.id)
            if isinstance(node, ast.Name)
            else tools.get(syntax.called_name(node) or "")
        )
        return ast.Attribute(node, syntax.encode(field), ast.Load()) if field else node

    tree = syntax.parse(step.line, step.all_tools)
    before = syntax.unparse(tree)
    for node in list(ast.walk(tree)):
        match node:
            case ast.For() | ast.comprehension():
                node.iter = rows(node.iter)
            case ast.If() | ast.IfExp() | ast.While():
                node.test = rows(node.test)
            case ast.UnaryOp(ast.Not()):
                node.operand = rows(node.operand)
            case ast.Subscript(_, ast.Constant(int()) | ast.UnaryOp() | ast.Slice()):
                node.value = rows(node.value)
            case ast.Call(ast.Name(function), [first, *_]) if function in TAKES_ROWS:
                node.args[0] = rows(first)
    code = syntax.unparse(tree)
    return step if code == before else Step(id=step.id, code=code, in_order=True)
