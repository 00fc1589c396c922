"""A plan as a run of its own: one that was written, or one that the model writes for a request."""

from collections.abc import Sequence

from willdo.core.errors import NoModel
from willdo.core.values import JsonObject, Record
from willdo.models.router import Router
from willdo.plans import BackgroundLoader, Plan, PlanResult, check_plan, load_plan, plan_and_answer, run_plan
from willdo.runs.handler import RunHandler, RunResult
from willdo.runs.jobs import check_goal
from willdo.store.runs import NewRun, Run, RunStatus
from willdo.tools.catalogue import Catalogue
from willdo.tools.tool import Audience, RunContext


class PlanSpec(Record):
    plan: JsonObject | None = None
    dry_run: bool = False
    context: tuple[str, ...] = ()
    """What the client says of itself, as for a chat turn."""


class PlanRuns(RunHandler):
    name = "plan"
    audience = Audience.PLAN

    def __init__(self, catalogue: Catalogue, router: Router, briefing: BackgroundLoader) -> None:
        self.briefing = briefing
        self._catalogue = catalogue
        self._router = router

    async def written(self, owner: str, plan: Plan, title: str = "", dry_run: bool = False) -> NewRun:
        """Checked before it is accepted, so a bad plan runs nothing."""
        plan = await check_plan(plan, self._catalogue.toolbox(owner, self.audience))
        title = title or "Plan: " + ", ".join(step.id for step in plan.steps[:8])
        return self._order(owner, title, PlanSpec(plan=plan.to_json(), dry_run=dry_run))

    def requested(
        self,
        owner: str,
        request: str,
        dry_run: bool = False,
        thread_id: str | None = None,
        context: Sequence[str] = (),
    ) -> NewRun:
        check_goal(request)
        if not self._router.configured:
            raise NoModel
        order = self._order(owner, request, PlanSpec(dry_run=dry_run, context=tuple(context)))
        return order.model_copy(update={"thread_id": thread_id})

    async def work(self, run: Run, context: RunContext) -> RunResult:
        spec = PlanSpec.model_validate(run.spec)
        if spec.plan is None:
            return ending_of(await plan_and_answer(run.request, context, self.briefing, dry_run=spec.dry_run))
        if spec.dry_run:
            return RunResult(RunStatus.DONE, "The plan passes the check. Nothing was run.", plan=spec.plan)
        return ending_of(await run_plan(await load_plan(spec.plan), context))

    def _order(self, owner: str, request: str, spec: PlanSpec) -> NewRun:
        return NewRun(owner=owner, kind=self.name, background=False, request=request, spec=spec.model_dump())


def ending_of(outcome: PlanResult) -> RunResult:
    status = RunStatus.DONE if outcome.ok else RunStatus.FAILED
    return RunResult(
        status, outcome.answer, outcome.error, plan=outcome.plan.to_json() if outcome.plan else None
    )
