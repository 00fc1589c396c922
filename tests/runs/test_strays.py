"""A run that says it is running has a leg, whatever went wrong around it."""

import asyncio

import pytest
import sqlalchemy as sa

from willdo.plans.plan import Plan
from willdo.store.database import StoreDown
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


async def test_a_run_goes_on_after_its_tool_awaited_something_cancelled(willdo):
    async def look(*_):
        if len(looks) == 1:
            abandoned = asyncio.Future()
            abandoned.cancel()
            await abandoned

    looks = willdo.add_tool("shop.look", look, effect=Effect.READ_ONLY)

    assert ((await willdo.run_when(await willdo.start_plan(STEP)))["status"], len(looks)) == ("done", 2)
