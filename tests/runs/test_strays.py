"""A run that says it is running has a leg, whatever went wrong around it."""

import asyncio
import threading

import pytest
import sqlalchemy as sa
from dbos import DBOS

from tests.support.client import eventually
from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn
from willdo.plans.plan import Plan
from willdo.store import topics
from willdo.store.database import StoreDown
from willdo.tools.catalogue import ToolSource
from willdo.tools.tool import Effect

STEP = {"id": "one", "tool": "shop.look", "args": {}}


async def test_a_run_is_driven_though_the_reply_to_its_commit_was_lost(willdo):
    looks = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    app = willdo.app
    order = await app.plans.written("owner", Plan.from_json({"steps": [STEP]}), "", False)

    def commit_and_break(connection):
        connection.connection.commit()
        raise sa.exc.OperationalError("COMMIT", None, ConnectionResetError("The reply was lost."))

    def accept(tx):
        sa.event.listen(tx.connection, "commit", commit_and_break)
        app.runs.accept(tx, order)

    with pytest.raises(StoreDown):
        await app.db.write(accept)

    assert ((await willdo.run_when(order.id))["status"], len(looks)) == ("done", 1)


@sqlite_only
async def test_a_run_goes_on_after_its_tool_awaited_something_cancelled(willdo):
    async def look(*_):
        if len(looks) == 1:
            abandoned = asyncio.Future()
            abandoned.cancel()
            await abandoned

    looks = willdo.add_tool("shop.look", look, effect=Effect.READ_ONLY)

    assert ((await willdo.run_when(await willdo.start_plan(STEP)))["status"], len(looks)) == ("done", 2)


async def test_a_first_leg_is_not_started_again_by_a_search_for_strays(willdo, model):
    release = threading.Event()
    model.script = lambda body: Turn("Once.", hold=release)
    turn = asyncio.create_task(willdo.chat("hi"))
    await eventually(lambda: model.requests)

    [leg] = willdo.app.runs.driver.legs.values()
    assert not await willdo.app.runs.driver.engine.will_drive(leg.run_id, leg.number)
    willdo.app.db.bus.publish(topics.IN_DOUBT)
    await eventually(lambda: DBOS.list_workflows_async(status="SUCCESS"))
    release.set()

    assert ((await turn).text, len(model.requests)) == ("Once.", 1)


@sqlite_only
async def test_an_outage_while_a_plan_is_written_is_waited_out(willdo, model):
    class Stored(ToolSource):
        outages = 1

        async def tools(self, owner):
            if model.requests and self.outages:
                self.outages -= 1
                raise StoreDown("The database cannot be used just now.")
            return ()

    looks = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    willdo.app.catalogue.add_source(source := Stored())
    model.say("stock = shop.look()", "It is in stock.")

    run = await willdo.run_when((await willdo.post("/api/runs", {"request": "Look in the shop"}))["id"])

    assert (run["status"], len(looks), source.outages) == ("done", 1, 0)
