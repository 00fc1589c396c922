"""Plans: programs of tool calls that are parsed, checked, and then run with no model in the loop."""

from willdo.plans.check import check_plan
from willdo.plans.executor import PlanResult, plan_and_answer, plan_tool, run_plan
from willdo.plans.formats import load_plan, read_plan
from willdo.plans.plan import Plan, Step, plan_lines
from willdo.plans.planner import BackgroundLoader, PlannerBackground

__all__ = [
    "BackgroundLoader",
    "Plan",
    "PlanResult",
    "PlannerBackground",
    "Step",
    "check_plan",
    "load_plan",
    "plan_and_answer",
    "plan_lines",
    "plan_tool",
    "read_plan",
    "run_plan",
]
