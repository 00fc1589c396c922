"""Plans: graphs of tool calls that are read, checked, and then run with no model in the loop."""

from willdo.plans.check import check_plan
from willdo.plans.forms import read_plan
from willdo.plans.plan import Plan, Step
from willdo.plans.running import Outcome, plan_and_answer, run_plan
from willdo.plans.tool import plan_tool

__all__ = ["Outcome", "Plan", "Step", "check_plan", "plan_and_answer", "plan_tool", "read_plan", "run_plan"]
