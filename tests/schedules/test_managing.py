import json
from datetime import UTC, date, datetime

from dateutil.rrule import rrulestr
from icalendar import Calendar

from tests.support.client import Client, eventually
from tests.support.scripted_model import Turn
from willdo.store import people, tokens, usage

ITALIAN = "Ricordami ogni domenica alle 9 di annaffiare le piante"
READ = json.dumps({"instruction": "Pflanzen gießen", "kind": "reminder", "rule": {"weekdays": ["sun"]}})


async def test_a_schedule_keeps_its_own_zone_and_is_shown_in_the_persons(willdo, scheduler):
    await willdo.app.db.write(people.change, "owner", zone="Pacific/Auckland")
    schedule = await scheduler.add("remind me every day at 1pm to walk")
    assert (schedule["zone"], {fire[11:16] for fire in schedule["fires"]}) == ("Pacific/Auckland", {"13:00"})

    await willdo.app.db.write(people.change, "owner", zone="Asia/Tokyo")
    moved = await scheduler.show(schedule)
    assert "Pacific/Auckland" in moved["description"] and moved["fires"][0].endswith("+09:00")
    assert [*map(datetime.fromisoformat, moved["fires"])] == [*map(datetime.fromisoformat, schedule["fires"])]
    assert (await scheduler.edit(schedule, zone="asia/tokyo"))["fires"][0].endswith("T13:00:00+09:00")


async def test_a_rule_from_the_model_is_not_live_until_it_is_approved(willdo, scheduler, model):
    model.say(READ, READ)
    kept, dropped = await scheduler.add(ITALIAN), await scheduler.add(ITALIAN)
    about_dropped, about_kept = await willdo.questions()
    assert (kept["status"], about_kept["kind"]) == ("unconfirmed", "approval")
    assert "Every Sunday at 09:00" in about_kept["text"] and "response_format" not in model.requests[0]
    for method, tail, body in (
        ("POST", "/resume", None),
        ("POST", "/run", None),
        ("PATCH", "", {"title": "x"}),
    ):
        assert (await willdo.request(method, f"/api/schedules/{kept['id']}{tail}", body)).status_code == 409

    scheduler.skip(days=8)
    await willdo.restart()
    await willdo.answer(about_kept, approved=True)
    await willdo.answer(about_dropped, approved=False)
    await willdo.run_when(kept["run_id"])
    await willdo.run_when(dropped["run_id"])

    assert [(one["id"], one["status"], one["recent"]) for one in await scheduler.all()] == [
        (kept["id"], "active", [])
    ]
    spent = await willdo.app.db.read(usage.since, "owner", date.min)
    assert sum(one.model_calls for one in spent if one.purpose == "schedule") == 2


async def test_a_preview_stores_nothing_and_asks_the_model_only_on_request(willdo, scheduler, model):
    async def preview(**asked):
        return await willdo.post("/api/schedules/preview", asked)

    assert len((await preview(request="every Monday"))["fires"]) == 5
    assert (await preview(rule={"days": [-1]}))["ok"]
    assert "weekdays" in (await preview(rule={"weekdays": [7]}))["reason"]
    assert "zone" in (await preview(request="every Monday", zone="Mars", use_model=True))["reason"]
    assert ((await preview(request=ITALIAN))["unsure"], model.requests) == (True, [])

    model.say(Turn(reasoning=f"I think it is {READ}"))
    assert (await preview(request=ITALIAN, use_model=True))["source"] == "model"
    assert await scheduler.all() == []


async def test_what_cannot_be_scheduled_is_refused_with_the_reason(willdo, scheduler):
    plan = "now = clock.now()"
    for body, reason in [
        ({}, "Say when"),
        ({"request": "remind me every day to " + "x" * 2_000}, "2,000"),
        ({"rule": {"every": 0, "unit": "minute"}, "title": "x"}, "every"),
        ({"rule": {"at": "2020-01-01T09:00"}, "title": "x"}, "passed"),
        ({"rule": {"zone": None, "cron": {}}, "title": "x"}, "cron"),
        ({"rule": "daily"}, "what to do"),
        ({"rule": "daily", "title": "x", "zone": "Mars"}, "zone"),
        ({"rule": "daily", "title": "x", "kind": "plan"}, "needs a plan"),
        ({"rule": "daily", "title": "x", "kind": "task", "skip_when": ["empty"]}, "Give a plan"),
        ({"rule": "daily", "plan": "a = clock.nwo()"}, "clock.now"),
        ({"rule": "daily", "plan": plan, "watch": "a.md"}, "only one"),
        ({"rule": "daily", "plan": plan, "granted": ["workspace.wrote"]}, "workspace.write"),
        ({"rule": "daily", "titel": "x"}, "titel"),
    ]:
        refused = await willdo.request("POST", "/api/schedules", body)
        assert refused.status_code == 422 and reason in refused.json()["error"], (body, refused.text)

    refused = await willdo.request(
        "POST", "/api/schedules", {"request": "remind me on 30 February to call Jo"}
    )
    assert (refused.status_code, refused.json()["kind"]) == (422, "reminder")
    assert "February" in refused.json()["reason"] and await scheduler.all() == []


async def test_a_paused_schedule_is_not_due_and_goes_on_from_its_resumption(willdo, scheduler):
    schedule = await scheduler.add("remind me every hour to stand")
    once, witness = [await scheduler.add("remind me in 2 hours to call") for _ in range(2)]
    assert (await scheduler.edit(schedule, status="paused"))["fires"] == []
    await willdo.post(f"/api/schedules/{once['id']}/pause")
    scheduler.skip(hours=3, minutes=30)
    await scheduler.fired(witness)

    resumed = await scheduler.edit(schedule, status="active")
    assert (resumed["fires"][0], resumed["recent"]) == (schedule["fires"][3], [])
    await willdo.post(f"/api/schedules/{once['id']}/resume")
    assert "It was due" in (await scheduler.fired(once))[0]["note"]


async def test_an_edit_wakes_the_ticker_and_a_new_time_revives_a_finished_schedule(willdo, scheduler):
    schedule = await scheduler.add("remind me in 300 days to stretch")
    await scheduler.edit(schedule, rule="in 1 second", instruction="Stand up")
    await eventually(willdo.inbox)
    finished = await scheduler.show(schedule)
    assert (await scheduler.told(), finished["status"]) == (["Reminder: Stand up"], "finished")

    assert finished["title"] == "Stand up"
    assert (await scheduler.edit(schedule, rule=finished["rule"], title="Up"))["status"] == "finished"
    revived = await scheduler.edit(schedule, request="every Friday")
    assert (revived["status"], revived["instruction"], revived["kind"]) == ("active", "Stand up", "reminder")


async def test_the_agenda_and_the_calendar_hold_the_fire_times(willdo, scheduler):
    weekly = await scheduler.add(
        "remind me every other Tuesday at 7pm to run; fast, far", zone="Europe/Berlin"
    )
    timer = await scheduler.add("remind me every 30 hours to feed the starter", zone="Europe/Berlin")
    await scheduler.edit(await scheduler.add("remind me every hour to rest"), status="paused")

    agenda = (await willdo.get("/api/schedules/agenda", days=20))["items"]
    assert [one["due"] for one in agenda] == sorted(one["due"] for one in agenda)
    assert [one["due"] for one in agenda if one["schedule_id"] == timer["id"]][:5] == timer["fires"]
    assert {one["schedule_id"] for one in agenda} == {weekly["id"], timer["id"]}

    calendar = Calendar.from_ical((await willdo.request("GET", "/api/schedules/calendar.ics")).content)
    events = {event["summary"]: event for event in calendar.events}
    repeating, listed = events.pop(weekly["title"]), events.pop(timer["title"])
    repeats = rrulestr(repeating["rrule"].to_ical().decode(), dtstart=repeating.start)[:5]
    assert [one.astimezone(UTC) for one in repeats] == [*map(datetime.fromisoformat, weekly["fires"])]
    dates = [listed.start, *(one.dt for one in listed["rdate"].dts)]
    assert dates[:5] == [*map(datetime.fromisoformat, timer["fires"])]
    assert (events, calendar.get_missing_tzids()) == ({}, set())


async def test_a_calendar_file_holds_no_control_characters(willdo, scheduler):
    await scheduler.add("every day", kind="reminder", title="Pay\x1bthe bill", instruction="Pay\x07it\nnow")
    [event] = Calendar.from_ical((await willdo.request("GET", "/api/schedules/calendar.ics")).content).events
    assert (event["summary"], event["description"].partition("\n\n")[0]) == ("Pay the bill", "Pay it\nnow")


async def test_no_id_reaches_another_persons_schedule_or_report(willdo, scheduler):
    schedule = await scheduler.add("every day", plan="now = clock.now()", target="report")
    run = await scheduler.run_now(schedule)
    await willdo.app.db.write(people.add, "guest", "guest")
    guest = Client(willdo.url, await willdo.app.db.write(tokens.issue, "guest", tokens.TokenUse.BEARER))

    mine = f"/api/schedules/{schedule['id']}"
    for method, path, body in [
        *((method, mine, {}) for method in ("GET", "PATCH", "DELETE")),
        *(("POST", f"{mine}/{verb}", None) for verb in ("pause", "resume", "run")),
        *((method, f"/api/reports/{run['id']}", None) for method in ("GET", "DELETE")),
        ("GET", f"{mine}/firings", None),
        ("GET", f"/api/schedules/calendar.ics?schedule_id={schedule['id']}", None),
        ("POST", "/api/schedules", {"request": "every day", "from_run": run["id"]}),
    ]:
        assert (await guest.request(method, path, body)).status_code == 404, path
    for path in ("/api/schedules", "/api/schedules/agenda", "/api/reports"):
        assert (await guest.get(path))["items"] == [] != (await willdo.get(path))["items"]


async def test_a_title_that_nobody_chose_follows_its_instruction(scheduler):
    schedule = await scheduler.add("remind me every Monday to call Dr. Ito. Ask about the scan")
    assert schedule["title"] == "Call Dr. Ito"
    assert (await scheduler.edit(schedule, instruction="Call the lab"))["title"] == "Call the lab"
