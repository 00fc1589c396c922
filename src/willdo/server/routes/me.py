"""The person who is asking: their preferences, notes and zone, and where their tokens went."""

from datetime import date, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query

from willdo.agent.shared_state import Preferences, check_notes, valid_notes
from willdo.core.config import Config
from willdo.core.settings import BudgetSettings
from willdo.core.values import Record
from willdo.schedules.zone_changes import ZoneChanges
from willdo.server.identity import Me
from willdo.server.params import Body
from willdo.store import people, usage
from willdo.store.database import Database, Tx
from willdo.store.people import Person
from willdo.store.usage import Spending


class Profile(Record):
    name: str
    admin: bool
    zone: str
    preferences: Preferences
    notes: list[str]
    created_at: datetime
    """With the name, this tells them from an earlier person of that name."""


class ProfileChange(Body):
    """What is left out stays as it is, among the preferences too."""

    zone: str | None = None
    """Empty for the server's."""
    preferences: Preferences | None = None
    notes: list[str] | None = None


class UsageReport(Record):
    today: date
    budget: BudgetSettings
    items: list[Spending]


def routes(db: Database, config: Config, zones: ZoneChanges) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["me"])

    def profile(person: Person) -> Profile:
        zone = person.zone_under(config.settings).key
        return Profile.model_validate(dict(person) | {"zone": zone})

    @router.get("/me")
    async def show_profile(me: Me) -> Profile:
        return profile(await db.read(people.get, me.id))

    @router.patch("/me")
    async def change_profile(me: Me, change: ProfileChange) -> Profile:
        return profile(await db.write(_change, me.id, change, zones))

    @router.get("/usage")
    async def show_usage(me: Me, days: Annotated[int, Query(ge=1, le=3_660)] = 30) -> UsageReport:
        person = await db.read(people.get, me.id)
        today = db.clock().astimezone(person.zone_under(config.settings)).date()
        items = await db.read(usage.since, me.id, today - timedelta(days=days - 1))
        return UsageReport(today=today, budget=person.budget_under(config.settings), items=items)

    return router


def _change(tx: Tx, owner: str, change: ProfileChange, zones: ZoneChanges) -> Person:
    person = people.get(tx, owner, lock=True)
    preferences = change.preferences.model_dump(exclude_unset=True) if change.preferences else {}
    notes = person.notes if change.notes is None else valid_notes(change.notes)
    check_notes(notes)
    zone = person.zone_after(change.zone)
    with zones.watching(tx, owner):
        people.change(tx, owner, preferences=person.preferences | preferences, notes=notes, zone=zone)
    return people.get(tx, owner)
