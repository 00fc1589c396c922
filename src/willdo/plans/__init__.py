"""Plans: programs of tool calls that are read, checked, and then run with no model in the loop."""

from willdo.plans.check import check_plan
from willdo.plans.forms import read_plan
from willdo.plans.graph import plan_lines
from willdo.plans.plan import Plan, Step
from willdo.plans.planner import Background, Briefing
from willdo.plans.running import Outcome, plan_and_answer, plan_tool, run_plan

__all__ = [
    "Background",
    "Briefing",
    "Outcome",
    "Plan",
    "Step",
    "check_plan",
    "plan_and_answer",
    "plan_lines",
    "plan_tool",
    "read_plan",
    "run_plan",
]
