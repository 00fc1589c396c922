"""What these tests do with schedules over HTTP."""

from datetime import timedelta

from tests.support.client import eventually
from willdo.store.schedules import RETIMED


class Scheduler:
    def __init__(self, willdo):
        self.willdo = willdo

    async def add(self, request=None, **fields):
        return await self.willdo.post("/api/schedules", {"request": request, **fields})

    async def all(self):
        return (await self.willdo.get("/api/schedules"))["items"]

    async def show(self, schedule):
        return await self.willdo.get(f"/api/schedules/{schedule['id']}")

    async def edit(self, schedule, **fields):
        return await self.willdo.json("PATCH", f"/api/schedules/{schedule['id']}", fields)

    async def firings(self, schedule):
        """Oldest first."""
        return (await self.willdo.get(f"/api/schedules/{schedule['id']}/firings", limit=1_000))["items"][::-1]

    async def fired(self, schedule, count=1):
        """Its firings, once there are that many."""

        async def probe():
            firings = await self.firings(schedule)
            return len(firings) >= count and firings

        return await eventually(probe)

    async def run_now(self, schedule, *statuses):
        """The firing's run, once it has ended or has one of these statuses."""
        firing = await self.willdo.post(f"/api/schedules/{schedule['id']}/run")
        return await self.willdo.run_when(firing["run_id"], *statuses)

    async def told(self):
        """The inbox's texts, oldest first."""
        return [notice["text"] for notice in await self.willdo.inbox()][::-1]

    def skip(self, **time):
        """Move the clock on, and spare the test the ticker's nap."""
        self.willdo.ahead += timedelta(**time)
        self.willdo.app.db.bus.publish(RETIMED)
