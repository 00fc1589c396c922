"""What is late, missed, long or left in another zone is told."""

import json

import pytest

from tests.support.client import eventually
from willdo.tools.tool import Effect


async def test_a_granted_write_that_is_days_late_asks_and_says_that_it_is_late(willdo, scheduler):
    paid = willdo.add_tool("bank.pay")
    schedule = await scheduler.add("in 1 hour", plan="bank.pay()", granted=["bank.pay"])
    scheduler.skip(days=4)

    question = await willdo.question()
    assert (question["tool"], paid) == ("bank.pay", [])
    await willdo.answer(question, approved=True)

    await willdo.run_when((await scheduler.firings(schedule))[0]["run_id"])
    assert "It was due" in (await scheduler.told())[-1]


async def test_a_write_that_is_an_hour_late_runs_unasked_and_says_that_it_is_late(willdo, scheduler):
    paid = willdo.add_tool("bank.pay")
    await scheduler.add("in 1 hour", plan="bank.pay()", granted=["bank.pay"])
    scheduler.skip(hours=2)

    assert "It was due" in (await eventually(scheduler.told))[0]
    assert paid == [{}]


async def test_the_next_reminder_counts_those_that_were_missed_and_the_one_after_it_does_not(scheduler):
    schedule = await scheduler.add("every 24 hours take a pill")
    scheduler.skip(days=10, minutes=1)
    await scheduler.fired(schedule, 10)
    scheduler.skip(days=1)
    await scheduler.fired(schedule, 11)

    first, second = await scheduler.told()
    assert "9 due times were missed" in first and "missed" not in second


async def test_a_last_due_time_that_is_missed_gets_a_notice_of_its_own(scheduler):
    await scheduler.add("in 1 hour take a pill", catch_up=False)
    scheduler.skip(hours=3)
    assert "1 due time was missed" in (await eventually(scheduler.told))[0]


async def test_a_firing_that_waited_counts_the_due_times_that_it_held_up(willdo, scheduler):
    willdo.add_tool("bank.pay")
    schedule = await scheduler.add("every hour", plan="bank.pay()")
    for count in (1, 2, 3):
        scheduler.skip(hours=1)
        firings = await scheduler.fired(schedule, count)
    await willdo.answer(await willdo.question(), approved=True)

    await willdo.run_when(firings[0]["run_id"])
    assert "2 due times were skipped" in (await scheduler.told())[-1]


@pytest.mark.parametrize("separator", ["\n", ", "])
async def test_a_line_that_is_added_to_a_long_watched_file_is_what_the_model_sees(
    willdo, scheduler, model, separator
):
    file = willdo.home.workspace / "owner" / "log.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"entry {number} {'x' * 60}" for number in range(2_100)]
    schedule = await scheduler.add("every day at 9 sum up what is new", watch="log.txt")
    for text in (lines, [*lines, "the boiler is leaking"]):
        file.write_text(separator.join(text))
        model.say("Noted.")
        await scheduler.run_now(schedule)

    prompt = json.dumps(model.requests[-1])
    assert "the boiler is leaking" in prompt and "Cut from" in prompt


async def test_a_long_result_is_kept_for_the_next_firing_and_a_notice_is_an_excerpt(willdo, scheduler):
    async def long(args, context):
        return "x" * 300_000

    willdo.add_tool("pages.read", long, effect=Effect.READ_ONLY)
    plan = "page = pages.read() + ''\nif last := firing.previous.result:\n    exit(len(last.page))\npage"
    schedule = await scheduler.add("every day at 9", plan=plan)

    first, second = await scheduler.run_now(schedule), await scheduler.run_now(schedule)

    assert (len(first["answer"]), second["answer"]) == (300_000, "300000")
    assert "has the rest" in (await scheduler.told())[0]


@pytest.mark.parametrize(("approved", "zone"), [(True, "Asia/Tokyo"), (False, "Europe/Berlin")])
async def test_a_person_who_changes_zone_is_asked_whether_their_schedules_follow(
    willdo, scheduler, approved, zone
):
    await willdo.json("PATCH", "/api/me", {"zone": "Europe/Berlin"})
    pill = await scheduler.add("every day at 8am take a pill")
    others = [
        await scheduler.add("every day at 8am call", zone="America/Lima"),
        await scheduler.add("in 9 days vote"),
    ]
    await willdo.json("PATCH", "/api/me", {"zone": "America/New_York"})
    await willdo.question()
    await willdo.json("PATCH", "/api/me", {"zone": "Asia/Tokyo"})

    (question,) = await eventually(willdo.questions)
    await willdo.answer(question, approved=approved)
    await willdo.run_when(question["run_id"])

    assert "08:00 in Europe/Berlin" in question["text"] and "Asia/Tokyo" in question["text"]
    moved = await scheduler.show(pill)
    assert (moved["rule"]["zone"], moved["rule"]["times"]) == (zone, pill["rule"]["times"])
    assert [(await scheduler.show(one))["rule"] for one in others] == [one["rule"] for one in others]
