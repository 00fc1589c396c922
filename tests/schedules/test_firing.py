import json
from datetime import datetime, timedelta

from tests.support.client import eventually
from tests.support.scripted_model import Turn
from willdo.store import runs
from willdo.tools.tool import Effect

DAILY = "every 24 hours"


def prompt(request):
    return request["messages"][-1]["content"]


def returning(*results):
    left = list(results)

    async def handler(args, context):
        if isinstance(result := left.pop(0), Exception):
            raise result
        return result

    return handler


async def test_the_ticker_notices_by_itself_that_the_clock_has_jumped_on_and_back(willdo, scheduler, model):
    schedule = await scheduler.add("remind me every 24 hours to drink water")
    willdo.ahead = timedelta(days=30, minutes=1)
    assert [one["status"] for one in await scheduler.fired(schedule)] == ["missed"] * 29 + ["done"]
    missed = "29 due times were missed while willdo was stopped or asleep."
    assert (await scheduler.told(), model.requests) == ([f"Reminder: Drink water\n\n{missed}"], [])

    willdo.ahead = timedelta()

    async def is_put_right():
        return (await scheduler.show(schedule))["fires"] == schedule["fires"]

    await eventually(is_put_right)


async def test_a_task_has_a_fresh_context_with_its_last_result_and_no_way_to_schedule(
    willdo, scheduler, model
):
    model.say(
        "first answer " * 5_000, Turn(calls=[("schedule", {"request": "every minute"})]), "second", "third"
    )
    schedule = await scheduler.add(DAILY, kind="task", instruction="Summarise my reminders and schedules")
    scheduler.skip(days=1)
    await willdo.run_when((await scheduler.fired(schedule))[0]["run_id"])
    second, _ = await scheduler.run_now(schedule), await scheduler.run_now(schedule)

    assert "first answer" in prompt(model.requests[1]) and len(prompt(model.requests[1])) < 5_000
    assert "second" in prompt(model.requests[3]) and "first answer" not in json.dumps(model.requests[3])
    assert not [tool for tool in model.requests[0]["tools"] if "schedule" in tool["function"]["name"]]
    assert (second["trajectory"][0]["status"], len(await scheduler.all())) == ("failed", 1)
    assert (await scheduler.told())[-1] == f"{schedule['title']}\n\nthird\n\nNothing was changed."
    assert {notice["schedule_id"] for notice in await willdo.inbox()} == {schedule["id"]}


async def test_a_task_that_continues_sees_its_thread(willdo, scheduler, model):
    model.say("Chapter one.", "Make it darker? Noted.", "Chapter two.")
    schedule = await scheduler.add(f"{DAILY} write the next chapter", continues=True, notify="never")
    first = await scheduler.run_now(schedule)
    await willdo.chat("Add a dragon", thread=first["thread_id"])
    await scheduler.run_now(schedule)

    assert "Chapter one." in prompt(model.requests[-1]) and "Add a dragon" in prompt(model.requests[-1])
    assert (await willdo.get("/api/inbox", unread=True))["items"] == []


async def test_a_task_waits_for_approval_unless_it_has_it_standing(willdo, scheduler, model):
    orders = willdo.add_tool("shop.order")
    model.say(*[Turn(calls=[("shop.order", {})]), "Ordered."] * 2)
    schedule = await scheduler.add(rule=DAILY, kind="task", instruction="Order milk")

    waiting = await scheduler.run_now(schedule, "waiting")
    assert (await willdo.request("POST", f"/api/schedules/{schedule['id']}/run")).status_code == 409
    assert ((await scheduler.show(schedule))["question_id"], orders) == (waiting["question"]["id"], [])
    await willdo.answer(waiting["question"], approved=True)
    await willdo.run_when(waiting["id"])

    await scheduler.edit(schedule, granted=["shop.order"])
    assert ((await scheduler.run_now(schedule, "waiting"))["status"], len(orders)) == ("done", 2)


async def test_the_model_may_stay_silent_when_nothing_matters(scheduler, model):
    model.say("NOTHING_TO_REPORT.", "The disk is full.")
    schedule = await scheduler.add(f"{DAILY} check the disk and tell me if it is nearly full")
    await scheduler.run_now(schedule)
    await scheduler.run_now(schedule)

    assert [text.split("\n\n")[1] for text in await scheduler.told()] == ["The disk is full."]
    assert [firing["status"] for firing in await scheduler.firings(schedule)] == ["done", "done"]


async def test_the_same_failure_is_told_once_and_three_pause_the_schedule(willdo, scheduler, model):
    model.say("", "", "Fine.", *[Turn("No such model.", status=404)] * 3)
    schedule = await scheduler.add(f"{DAILY} summarise the news", notify="never")
    for _ in range(5):
        await scheduler.run_now(schedule)

    empty, refused, paused = await scheduler.told()
    assert "empty reply" in empty and refused.startswith("Failed: ") and "now paused" in paused
    statuses = [firing["status"] for firing in await scheduler.firings(schedule)]
    assert statuses == ["failed", "done", "failed", "failed", "failed"]
    assert (await scheduler.show(schedule))["status"] == "paused"

    resumed = await willdo.post(f"/api/schedules/{schedule['id']}/resume")
    assert (resumed["status"], resumed["error"]) == ("active", None)


async def test_a_plan_is_replayed_with_no_model_and_knows_the_firing_before(willdo, scheduler, model):
    calls = willdo.add_tool("log.since", returning("one", "two"), effect=Effect.READ_ONLY)
    args = {"to": "${firing.due}", "from": "${firing.previous.due}", "last": "${firing.previous.result}"}
    schedule = await scheduler.add(DAILY, plan=[{"id": "log", "tool": "log.since", "args": args}])
    for count in (1, 2):
        scheduler.skip(days=1)
        await willdo.run_when((await scheduler.fired(schedule, count))[-1]["run_id"])

    assert [datetime.fromisoformat(call["to"]) for call in calls] == [
        datetime.fromisoformat(fire) for fire in schedule["fires"][:2]
    ]
    assert (calls[0]["last"], calls[1]["last"], calls[1]["from"]) == (None, {"log": "one"}, calls[0]["to"])
    assert (await scheduler.told(), model.requests) == (["Plan: log\n\none", "Plan: log\n\ntwo"], [])


async def test_a_plan_that_worked_can_be_kept(willdo, scheduler):
    looks = willdo.add_tool("shop.look", returning("milk", ValueError(), "eggs"), effect=Effect.READ_ONLY)
    worked = await willdo.run_when(await willdo.start_plan({"id": "look", "tool": "shop.look"}))
    failed = await willdo.run_when(await willdo.start_plan({"id": "look", "tool": "shop.look"}))

    refused = await willdo.request("POST", "/api/schedules", {"request": DAILY, "from_run": failed["id"]})
    assert refused.status_code == 422
    run = await scheduler.run_now(await scheduler.add(DAILY, from_run=worked["id"]))
    assert (run["answer"], len(looks)) == ("eggs", 3)


async def test_the_model_and_later_steps_are_skipped_while_the_tools_return_nothing_new(
    willdo, scheduler, model
):
    mails = [{"mails": []}, {"mails": ["rent"]}, {"mails": ["rent"]}, {"mails": ["rent", "tax"]}]
    looks = willdo.add_tool("mail.unread", returning(*mails), effect=Effect.READ_ONLY)
    saved = willdo.add_tool("notes.save")
    model.say("About rent.", "About tax.")
    plan = "now = clock.now()\nnew = mail.unread(since=now)\nsaved = notes.save(mails=new.mails)"
    fields = {"kind": "task", "plan": plan, "granted": ["notes.*"], "skip_when": ["empty", "unchanged"]}
    schedule = await scheduler.add(f"{DAILY} summarise my new mail", **fields)
    for _ in mails:
        await scheduler.run_now(schedule)

    statuses = [firing["status"] for firing in await scheduler.firings(schedule)]
    assert statuses == ["unchanged", "done", "unchanged", "done"]
    assert (len(looks), len(saved), len(model.requests), len(await scheduler.told())) == (4, 2, 2, 2)
    assert "+mails: tax" in prompt(model.requests[1]) and "About rent." in prompt(model.requests[1])


async def test_a_change_is_not_lost_when_the_firing_that_saw_it_fails(willdo, scheduler, model):
    willdo.add_tool("page.read", returning("new", "new"), effect=Effect.READ_ONLY)
    model.say(Turn("Bad request.", status=404), "It is new.")
    schedule = await scheduler.add(
        f"{DAILY} summarise the page", kind="task", plan="page = page.read()", skip_when=["unchanged"]
    )
    assert (await scheduler.run_now(schedule))["status"] == "failed"
    assert (await scheduler.run_now(schedule))["answer"] == "It is new."


async def test_a_watched_file_tells_its_change_with_no_model(willdo, scheduler, model):
    file = willdo.home.workspace / "owner" / "todo.md"
    file.parent.mkdir(parents=True)
    schedule = await scheduler.add("watch todo.md every 5 minutes and tell me when it changes")
    for text in ("milk\neggs\n", "milk\neggs\n", "milk\nflour\n"):
        file.write_text(text)
        await scheduler.run_now(schedule)

    first, change = await scheduler.told()
    assert "first look" in first and "-eggs\n+flour" in change
    assert model.requests == []


async def test_a_report_is_stored_and_its_file_is_written_once_it_can_be(willdo, scheduler, model):
    willdo.home.reports.write_text("A file is in the folder's place.")
    model.say("All is well.")
    await scheduler.run_now(
        await scheduler.add(f"{DAILY} check the build", title="../Build", target="report")
    )

    [notice] = await willdo.inbox()
    report = await willdo.get(f"/api/reports/{notice['report']}")
    assert (report["text"], report["filed"]) == ("# ../Build\n\nAll is well.\n", False)

    willdo.home.reports.unlink()
    await willdo.restart()
    [file] = await eventually(lambda: list(willdo.home.reports.glob("*-build-*.md")))
    assert file.read_text() == report["text"]

    await willdo.json("DELETE", f"/api/reports/{report['id']}")
    assert ((await willdo.get("/api/reports"))["items"], file.exists()) == ([], False)


async def test_a_schedule_deleted_with_a_firing_queued_does_not_fire(willdo, scheduler, model):
    willdo.configure({"runs.jobs_at_once": 1})
    model.say(Turn(hang=True), "The next job's answer.")
    blocking = await willdo.start_job("Take all the room")
    await eventually(lambda: model.requests)
    schedule = await scheduler.add(f"{DAILY} summarise the news")
    firing = await willdo.post(f"/api/schedules/{schedule['id']}/run")

    await willdo.json("DELETE", f"/api/schedules/{schedule['id']}")
    await willdo.post(f"/api/runs/{blocking}/cancel")

    assert (await willdo.run_when(await willdo.start_job("Go")))["answer"] == "The next job's answer."
    assert (await willdo.run_when(firing["run_id"]))["status"] == "cancelled"
    assert not [text for text in await scheduler.told() if "news" in text]


async def test_a_firing_that_keeps_crashing_the_server_is_given_up_and_told(willdo, scheduler):
    orders = willdo.add_tool("shop.order")
    schedule = await scheduler.add(DAILY, plan="order = shop.order()")
    waiting = await scheduler.run_now(schedule, "waiting")
    await willdo.app.db.write(runs.change, waiting["id"], attempts=5)
    await willdo.answer(waiting["question"], approved=True)
    await willdo.run_when(waiting["id"])

    assert ([one["status"] for one in await scheduler.firings(schedule)], orders) == (["failed"], [])
    assert "given up" in (await scheduler.told())[0]


async def test_a_watched_page_reaches_the_model_only_when_it_has_changed(willdo, scheduler, model):
    willdo.configure({"web.allow_private": [host := f"127.0.0.1:{model.port}"]})
    model.say("It costs 12.", "It is down to 9.")
    schedule = await scheduler.add(
        "every hour", watch=f"http://{host}/price", instruction="Say what it costs"
    )
    for price in (12, 12, 9):
        model.pages["/price"] = {"price": price}
        await scheduler.run_now(schedule)

    assert [firing["status"] for firing in await scheduler.firings(schedule)] == ["done", "unchanged", "done"]
    assert (len(model.requests), len(await scheduler.told())) == (2, 2)
