"""Policies, budgets and the server's zone. For admins."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import StringConstraints

from willdo.core.clock import find_zone
from willdo.core.config import Config
from willdo.core.errors import Conflict
from willdo.core.settings import BudgetSettings, ToolSettings
from willdo.core.values import JsonObject, Record
from willdo.schedules.zone_changes import ZoneChanges
from willdo.server.dependencies import Admin, Body
from willdo.store.database import Database
from willdo.tools.policy import Policy


class SettingsView(Record):
    zone: str
    is_zone_chosen: bool
    """If no zone was chosen, the machine's is used."""
    zone_variable: str | None
    """The variable that holds the zone, if it cannot be changed here."""
    tools: ToolSettings
    budget: BudgetSettings
    problem: str | None
    """Why `config.toml` as it is now is not in force."""


class SettingsChange(Body):
    """What is left out stays as it is, inside `tools` and `budget` too."""

    zone: str | None = None
    """An empty name means the machine's zone."""
    tools: ToolSettings = ToolSettings()
    budget: BudgetSettings = BudgetSettings()


class PolicyChange(Body):
    pattern: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
    """A tool's name, or a pattern such as `git.*`."""
    policy: Policy | None
    """Null takes the pattern out."""


def settings_routes(db: Database, config: Config, zones: ZoneChanges) -> APIRouter:
    router = APIRouter(prefix="/api/settings", tags=["settings"])

    def view() -> SettingsView:
        settings = config.settings
        return SettingsView(
            zone=settings.zone.key,
            is_zone_chosen=bool(settings.timezone),
            zone_variable=config.from_environment.get("timezone"),
            tools=settings.tools,
            budget=settings.budget,
            problem=config.problem,
        )

    @router.get("")
    async def show_settings(me: Admin) -> SettingsView:
        return view()

    @router.patch("")
    async def change_settings(me: Admin, change: SettingsChange) -> SettingsView:
        tables = change.model_dump(mode="json", exclude={"zone"}, exclude_unset=True)
        edits = {f"{table}.{key}": value for table in tables for key, value in tables[table].items()}
        before = config.settings.zone.key
        config.update(edits | _zone_edit(config, change.zone))
        await db.write(zones.default_changed, before)
        return view()

    @router.put("/policy")
    async def set_policy(me: Admin, change: PolicyChange) -> SettingsView:
        """Moves one pattern to one list, and leaves the other patterns alone."""
        config.update(_policy_edits(config.settings.tools, change))
        return view()

    return router


def _zone_edit(config: Config, zone: str | None) -> JsonObject:
    if zone is None:
        return {}
    if variable := config.from_environment.get("timezone"):
        raise Conflict(f"{variable} is set in willdo's environment. Change it, then run `willdo restart`.")
    return {"timezone": find_zone(zone).key if zone else None}


def _policy_edits(tools: ToolSettings, change: PolicyChange) -> JsonObject:
    edits = {}
    for policy in Policy:
        patterns: tuple[str, ...] = getattr(tools, policy)
        kept = [one for one in patterns if one.strip().casefold() != change.pattern.casefold()]
        wanted = [*kept, change.pattern] if policy is change.policy else kept
        if set(wanted) != set(patterns):
            edits[f"tools.{policy}"] = wanted or None
    return edits
