"""Due times against a real database, with the clock in the test's hand."""

import asyncio
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from willdo.core.config import Config
from willdo.core.home import Home
from willdo.core.values import new_id
from willdo.schedules.claims import MISSES_LISTED, claim_due
from willdo.store import firings, notices, people, schedules
from willdo.store.database import Database
from willdo.store.database import database_url as url_of
from willdo.store.paging import PageRequest
from willdo.store.schedules import Schedule, ScheduleTask
from willdo.when import Rule, fires, next_fire, read_request

START = datetime(2027, 3, 10, 12, tzinfo=UTC)
GRACE = timedelta(minutes=10)
ALL = PageRequest(limit=10_000)


class Bench:
    def __init__(self, url):
        self.now = START
        self.db, self.other_node = (Database(url, lambda: self.now) for _ in range(2))

    async def add(self, when, zone="America/New_York", **task):
        rule = read_request(when, now=self.now, zone=zone).rule
        schedule = Schedule(
            id=new_id(),
            owner="owner",
            task=ScheduleTask(instruction="Drink water", **task),
            rule=rule.to_json(),
            status="active",
            next_due=next_fire(rule, self.now),
            created_at=self.now,
            updated_at=self.now,
        )
        await self.db.write(schedules.add, schedule)
        return schedule

    async def tick(self, **later):
        self.now += timedelta(**later)
        await asyncio.gather(*(self._claim_all(db) for db in (self.db, self.other_node)))

    async def firings(self, schedule):
        return (await self.db.read(firings.listed, "owner", schedule.id, ALL)).items[::-1]

    async def told(self):
        return [notice.text for notice in (await self.db.read(notices.listed, "owner", ALL)).items]

    async def _claim_all(self, db):
        while await db.write(claim_due, GRACE):
            pass


@pytest.fixture
async def bench(tmp_path, database_url):
    bench = Bench(url_of(Config(Home(tmp_path / "home"), database_url)))
    await bench.db.write(people.add, "owner", "owner")
    yield bench
    bench.db.close()
    bench.other_node.close()


async def test_two_nodes_deliver_each_reminder_once_and_never_early(bench):
    for _ in range(250):
        await bench.add("in ten minutes", notify="never")

    await bench.tick(seconds=599)
    assert await bench.told() == []

    await bench.tick(seconds=1)
    await bench.tick(days=1)
    assert await bench.told() == ["Reminder: Drink water"] * 250


async def test_a_due_time_that_comes_round_again_does_not_fire_again(bench):
    schedule = await bench.add("every hour")
    await bench.tick(hours=1)
    await bench.db.write(schedules.change, schedule, next_due=schedule.next_due)
    await bench.tick()
    assert len(await bench.told()) == 1


@pytest.mark.parametrize(
    ("catch_up", "minutes_late", "last"), [(True, 30, "done"), (False, 30, "missed"), (False, 9, "done")]
)
async def test_sleeping_through_fifty_due_times_gives_one_catch_up_or_none(
    bench, catch_up, minutes_late, last
):
    schedule = await bench.add("every hour", catch_up=catch_up)
    await bench.tick(hours=50, minutes=minutes_late)

    assert [firing.status for firing in await bench.firings(schedule)] == ["missed"] * 49 + [last]
    told = await bench.told()
    assert len(told) == (last == "done")
    assert all(("It was due Fri 12 Mar 2027, 09:00" in text) == (minutes_late > 10) for text in told)
    assert (await bench.db.read(schedules.get, "owner", schedule.id)).next_due == START + timedelta(hours=51)


async def test_a_year_of_missed_seconds_is_a_bounded_record_that_ends_at_the_latest(bench):
    schedule = await bench.add("every 7 seconds")
    await bench.tick(days=365)

    history = await bench.firings(schedule)
    assert len(history) == MISSES_LISTED + 1
    assert "stands for all due times" in history[-2].note
    assert timedelta() <= bench.now - history[-1].due < timedelta(seconds=7)


async def test_every_due_time_leaves_exactly_one_record_however_the_ticks_fall(bench):
    phrases = ["every day at 2:30am", "every 5 hours", "weekdays at 9am and 5pm", "0 */6 * * *"]
    made = [
        await bench.add(one, zone) for one in phrases for zone in ("America/New_York", "Australia/Lord_Howe")
    ]
    minutes = random.Random(7)
    for _ in range(40):
        await bench.tick(minutes=minutes.choice([1, 45, 600, 4_000]))

    for schedule in made:
        dues = [due.astimezone(UTC) for due in fires(Rule.from_json(schedule.rule), START, 400)]
        assert [one.due for one in await bench.firings(schedule)] == [due for due in dues if due <= bench.now]


async def test_a_firing_does_not_overlap_its_predecessor(bench):
    schedule = await bench.add("every minute", kind="task")
    for _ in range(3):
        await bench.tick(minutes=1)
    assert Counter(firing.status for firing in await bench.firings(schedule)) == {"running": 1, "skipped": 2}


async def test_a_rule_that_cannot_be_read_is_paused_and_stops_no_other(bench):
    broken, _ = await bench.add("every hour"), await bench.add("every hour")
    await bench.db.write(schedules.change, broken, rule=broken.rule | {"zone": "Atlantis/Capital"})
    await bench.tick(hours=1)

    assert sorted(text.split(":")[0] for text in await bench.told()) == ["Paused", "Reminder"]
    assert (await bench.db.read(schedules.get, "owner", broken.id)).status == "paused"


async def test_old_history_goes_but_not_what_the_next_firing_builds_on(bench):
    schedule = await bench.add("every day at noon")
    await bench.tick(days=100)
    first = (await bench.firings(schedule))[0]
    await bench.db.write(firings.change, schedule.id, first.due, kept={"due": first.due.isoformat()})

    await bench.db.write(firings.remove_old, bench.now - timedelta(days=90), 1_000)
    history = await bench.firings(schedule)
    assert (len(history), history[0].due) == (91, first.due)
