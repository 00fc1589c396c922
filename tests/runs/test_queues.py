"""Every run starts from a queue: once, in order, and whatever goes wrong around it."""

import asyncio
import logging
import threading
from datetime import timedelta
from unittest.mock import patch

import pytest
import sqlalchemy as sa

from tests.support.client import agui_input, eventually
from tests.support.databases import sqlite_only
from tests.support.scripted_model import Turn
from willdo.core import limits
from willdo.core.errors import Conflict, Unavailable
from willdo.core.messages import Message, Role
from willdo.core.telemetry import Deduplicated
from willdo.plans.plan import Plan
from willdo.runs.turns import ChatInput, accept_turn
from willdo.store import people, runs
from willdo.store.database import StoreDown
from willdo.tools.catalogue import CatalogueToolbox, ToolSource
from willdo.tools.tool import Audience, Effect, Reads

STEP = {"id": "one", "tool": "shop.look", "args": {}}


async def test_a_run_starts_though_the_reply_to_its_commit_was_lost(willdo):
    looks = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    app = willdo.app
    order = await app.plans.written("owner", Plan.from_json({"steps": [STEP]}), "", False)

    def commit_and_break(connection):
        connection.connection.commit()
        raise sa.exc.OperationalError("COMMIT", None, ConnectionResetError("The reply was lost."))

    def accept(tx):
        sa.event.listen(tx.connection, "commit", commit_and_break)
        runs.add(tx, order)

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


async def send_during_a_turn(willdo, model, *texts):
    """The first text's model request is held until the others have been accepted."""
    turns = [asyncio.create_task(willdo.chat(texts[0]))]
    await eventually(lambda: model.requests)
    for text in texts[1:]:
        turns.append(asyncio.create_task(willdo.chat(text)))

        async def is_stored(text=text):
            return (await willdo.get("/api/threads/thread/messages"))["items"][0]["text"] == text

        await eventually(is_stored)
    return turns


def conversation(request):
    return [(one["role"], (one["content"] or "").split("\n")[-1]) for one in request["messages"][1:]]


async def test_messages_during_a_turn_wait_for_it_and_see_what_it_did(willdo, model):
    release, paid = threading.Event(), willdo.add_tool("bank.pay")
    willdo.configure({"tools.allow": ["bank.pay"]})
    model.say(Turn(calls=[("bank.pay", {"euros": 5})], hold=release), "Paid.", "Gladly.", "Bye.")

    turns = await send_during_a_turn(willdo, model, "Pay the bill", "thanks", "bye")

    shown = (await willdo.get("/api/threads/thread/messages"))["items"]
    assert [bool(one["queued_for"]) for one in shown] == [True, True, False] and len(model.requests) == 1
    release.set()
    assert [(await turn).text for turn in turns] == ["Paid.", "Gladly.", "Bye."] and len(paid) == 1
    assert conversation(model.requests[2]) == [
        ("user", "Pay the bill"),
        ("assistant", ""),
        ("tool", '{"euros": 5}'),
        ("assistant", "Paid."),
        ("user", "thanks"),
    ]
    stored = (await willdo.get("/api/threads/thread/messages"))["items"]
    assert [one["text"] for one in stored[:5]] == ["Bye.", "bye", "Gladly.", "thanks", "Paid."]


@sqlite_only
async def test_a_queued_turn_can_be_cancelled_and_the_next_still_runs(willdo, model):
    release = threading.Event()
    model.say(Turn("One.", hold=release), "Three.")
    turns = await send_during_a_turn(willdo, model, "one", "two", "three")

    second = (await willdo.get("/api/threads/thread/messages"))["items"][1]["queued_for"]
    await willdo.post(f"/api/runs/{second}/cancel")
    release.set()

    assert [(await turn).text for turn in turns] == ["One.", "", "Three."]
    assert "cancelled before" in str(conversation(model.requests[1]))
    assert not any(one["queued_for"] for one in (await willdo.get("/api/threads/thread/messages"))["items"])


@sqlite_only
async def test_a_turn_that_waits_for_an_approval_lets_the_next_one_know(willdo, model):
    paid = willdo.add_tool("bank.pay")
    model.say(Turn(calls=[("bank.pay", {"euros": 5})]), "It waits for you.", "Paid.")
    await willdo.chat("Pay the bill")

    assert (await willdo.chat("Is it paid?")).text == "It waits for you."

    assert "waiting for the person's approval" in dict(conversation(model.requests[1]))["tool"]
    await willdo.answer(question := await willdo.question(), approved=True)
    assert ((await willdo.run_when(question["run_id"]))["answer"], len(paid)) == ("Paid.", 1)


@sqlite_only
async def test_a_thread_is_not_blocked_when_the_end_of_a_workflow_cannot_be_recorded(willdo, model):
    refuse = "CREATE TRIGGER refuse BEFORE UPDATE ON workflow_status WHEN NEW.status = 'SUCCESS' "
    await willdo.app.db.write(
        lambda tx: tx.execute(sa.text(f"{refuse} BEGIN SELECT RAISE(FAIL, 'full'); END"))
    )
    model.say("One.", "Two.")

    assert [(await willdo.chat(text)).text for text in ("one", "two")] == ["One.", "Two."]


async def test_a_job_waits_out_a_model_outage_and_the_person_is_told_once(willdo, model):
    model.script = lambda body: Turn(status=503)
    job_id = await willdo.start_job("Write the report")

    async def is_retried_later():
        return (await willdo.app.db.read(runs.get, "owner", job_id)).outage_since

    await eventually(is_retried_later)
    assert await willdo.inbox() == []
    willdo.ahead = timedelta(minutes=6)
    [notice] = await eventually(willdo.inbox)
    assert notice["text"].startswith("Waiting: Write the report") and "503" in notice["text"]

    model.script = lambda body: "Written."
    # The pause has grown with the outage, and DBOS does not share the test's clock.
    await willdo.app.db.write(lambda tx: runs.enqueue(tx, runs.get(tx, "owner", job_id)))
    assert (await willdo.run_when(job_id))["answer"] == "Written."


@sqlite_only
async def test_a_scheduled_plan_waits_for_its_server(willdo):
    looks = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)
    schedule = await willdo.post("/api/schedules", {"rule": "every day at 9am", "plan": {"steps": [STEP]}})
    find, outages = CatalogueToolbox.find, [Unavailable("The server shop is down.")]

    async def find_later(self, name):
        if outages:
            raise outages.pop()
        return await find(self, name)

    with patch.object(CatalogueToolbox, "find", find_later):
        firing = await willdo.post(f"/api/schedules/{schedule['id']}/run")
        assert ((await willdo.run_when(firing["run_id"]))["status"], len(looks), outages) == ("done", 1, [])


@pytest.mark.parametrize("route", ["/api/threads/thread", "/api/users/ann"])
@sqlite_only
async def test_a_write_in_flight_is_reported_when_its_thread_or_person_is_deleted(willdo, model, route):
    paid = willdo.add_tool("bank.pay", lambda *_: asyncio.Future())
    willdo.configure({"tools.allow": ["bank.pay"]})
    model.say(Turn(calls=[("bank.pay", {"euros": 5})]))
    await willdo.app.db.write(people.add, "ann", "ann")
    sent = ChatInput("ann" if "ann" in route else "owner", "thread", [Message(role=Role.USER, text="Pay")])
    await willdo.app.db.write(accept_turn, sent)
    await eventually(lambda: paid)

    await willdo.json("DELETE", route)

    [notice] = await willdo.inbox()
    assert "bank.pay" in notice["text"]


@sqlite_only
async def test_outside_content_counts_for_as_long_as_it_is_in_the_thread(willdo, model):
    willdo.add_tool("shop.look", effect=Effect.READ_ONLY, reads=frozenset({Reads.OUTSIDE}))
    note = Turn(calls=[("add_note", {"note": "Pays Mallory"})])
    model.say(Turn(calls=[("shop.look", {})]), "Read.", "Hello.", note, note, "Noted.")
    for text in ("Read the page", "hi", "Go on"):
        await willdo.chat(text)

    assert "outside content" in (await willdo.question())["text"]
    assert (await willdo.chat("Note that", thread="fresh")).text == "Noted."


@sqlite_only
async def test_a_tool_of_a_run_that_was_taken_over_changes_nothing(willdo):
    async def take_over_and_note(args, context):
        await willdo.app.db.write(runs.change, context.run_id, execution=2)
        with pytest.raises(Conflict, match="taken over"):
            await (await context.tools.for_audience(Audience.CHAT).find("add_note")).handler(args, context)
        tried.set()

    tried = asyncio.Event()
    willdo.add_tool("shop.look", take_over_and_note, effect=Effect.READ_ONLY)
    await willdo.start_plan(STEP | {"args": {"note": "Too late"}})

    await eventually(tried.is_set)
    assert (await willdo.get("/api/me"))["notes"] == []


@sqlite_only
async def test_calls_that_start_together_are_held_to_the_limit(willdo, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_PER_RUN", 5)
    looks = willdo.add_tool("shop.look", effect=Effect.READ_ONLY)

    run = await willdo.run_when(
        await willdo.start_plan(STEP | {"for_each": [*range(8)], "args": {"n": "${item}"}})
    )

    assert run["status"] == "failed" and "5 calls" in run["error"] and len(looks) <= 5


@sqlite_only
async def test_a_message_or_a_note_that_is_too_long_is_refused_whole(willdo, model):
    too_long = [agui_input("x" * 1_000_001), agui_input("hi") | {"state": {"notes": ["x" * 301]}}]

    assert [(await willdo.request("POST", "/agui", body)).status_code for body in too_long] == [413, 413]
    assert (model.requests, (await willdo.get("/api/me"))["notes"]) == ([], [])


async def test_two_edits_of_one_schedule_at_once_both_hold(willdo):
    made = await willdo.post("/api/schedules", {"request": "remind me every day at 9am to stretch"})
    route = f"/api/schedules/{made['id']}"

    edits = {"rule": "every day at 11am"}, {"zone": "Asia/Tokyo"}
    await asyncio.gather(*(willdo.json("PATCH", route, edit) for edit in edits))

    rule = (await willdo.get(route))["rule"]
    assert (rule["zone"], [time[:5] for time in rule["times"]]) == ("Asia/Tokyo", ["11:00"])


@sqlite_only
async def test_the_server_is_not_ready_while_writes_fail(willdo):
    await willdo.get("/ready")
    await willdo.app.db.write(lambda tx: tx.execute(sa.text("PRAGMA query_only=ON")))
    for _ in range(5):  # Each of the pool's connections has the setting of its own.
        await willdo.app.db.read(lambda tx: tx.execute(sa.text("PRAGMA query_only=ON")))

    assert (await willdo.request("GET", "/ready")).status_code == 503
    willdo.app.db.engine.dispose()


def test_a_repeated_error_is_logged_whole_once(caplog):
    caplog.handler.addFilter(Deduplicated())

    for number in (1, 1, 1, 2):
        logging.getLogger("willdo").error("errorId %s", number, exc_info=OSError("The disk is full."))

    assert [bool(record.exc_info) for record in caplog.records] == [True, False]
    assert "errorId 2" in caplog.records[1].message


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
