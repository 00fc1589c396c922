from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from willdo.core.errors import InvalidInput
from willdo.when import Rule, describe, fires, next_fire, read_rule, to_rrule

NOW = datetime(2027, 1, 13, 19, 20, tzinfo=UTC)  # a Wednesday, 14:20 in New York


def rule(now=NOW, zone="America/New_York", **fields):
    return read_rule(fields, now=now, zone=zone)


def shown(rule, count, after=NOW):
    return [fire.isoformat(timespec="minutes") for fire in fires(rule, after, count)]


def test_a_time_with_no_offset_is_in_the_persons_zone():
    once = rule(at="2027-01-15T13:00", zone="Pacific/Auckland")
    assert shown(once, 2) == ["2027-01-15T13:00+13:00"]
    assert once.to_json() == {"zone": "Pacific/Auckland", "at": ["2027-01-15T13:00"]}


@pytest.mark.parametrize("name", ["mon", "Tuesday", "WED", "thurs", "fr", "sat", "sun"])
def test_each_weekday_fires_on_that_weekday(name):
    days = {f"{fire:%A}".lower() for fire in fires(rule(weekdays=[name]), NOW, 10)}
    assert len(days) == 1
    assert days.pop().startswith(name.lower())


def test_a_year_of_daily_fires_keeps_the_wall_clock():
    year = fires(rule(times=["09:00"]), NOW, 365)
    assert {f"{fire:%H:%M}" for fire in year} == {"09:00"}
    assert (year[-1].date() - year[0].date()).days == 364


@pytest.mark.parametrize(
    ("zone", "clock", "eve", "expected"),
    [
        ("America/New_York", "02:30", "2027-03-13T12:00Z", ["03-14T03:30-04:00", "03-15T02:30-04:00"]),
        ("America/New_York", "01:30", "2027-11-06T12:00Z", ["11-07T01:30-04:00", "11-08T01:30-05:00"]),
        ("Australia/Lord_Howe", "02:15", "2027-10-02T00:00Z", ["10-03T02:45+11:00", "10-04T02:15+11:00"]),
        ("Australia/Lord_Howe", "01:45", "2027-04-03T00:00Z", ["04-04T01:45+11:00", "04-05T01:45+10:30"]),
    ],
)
def test_a_skipped_time_moves_forward_and_a_repeated_time_fires_once(zone, clock, eve, expected):
    found = shown(rule(times=[clock], zone=zone), 2, datetime.fromisoformat(eve))
    assert found == [f"2027-{fire}" for fire in expected]


def test_a_timer_starts_now_and_is_never_early():
    now = NOW + timedelta(microseconds=1)
    assert next_fire(rule(now, every=10, unit="minute"), now) == NOW + timedelta(minutes=10, seconds=1)


def test_an_old_timer_is_still_on_its_grid():
    later = NOW + timedelta(days=70 * 365, seconds=3)  # billions of ticks on
    assert next_fire(rule(every=5, unit="second"), later) == later + timedelta(seconds=2)


def test_every_other_week_begins_with_the_coming_match():
    friday = datetime(2027, 1, 15, 12, tzinfo=UTC)
    found = shown(rule(friday, every=2, unit="week", weekdays=["tue"]), 2, friday)
    assert found == ["2027-01-19T09:00-05:00", "2027-02-02T09:00-05:00"]


def test_skipping_the_first_fire_does_not_move_the_others():
    stored = rule(every=2, unit="week", weekdays=["tue"]).to_json()
    assert shown(rule(**stored, exceptions=["2027-01-19"]), 1) == ["2027-02-02T09:00-05:00"]


def test_a_count_is_stored_as_the_last_fire():
    assert rule(times=["21:00"], count=3).to_json()["until"] == "2027-01-15T21:00"


def test_loosely_written_values_are_read_rightly():
    loose = rule(
        unit="Weeks", every="2", weekdays="Mon, friday", times=["9am", "5:30 PM"], until=None, days=[]
    )
    assert loose == rule(unit="week", every=2, weekdays=["mon", "fri"], times=["09:00", "17:30"])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"weekdays": [7]}, "names, not numbers"),
        ({"weekdays": ["mon", "s"]}, "`weekdays` cannot be"),
        ({"weekdays": ["mon", ""]}, "`weekdays` cannot be"),
        ({"times": ["25:00"]}, "24-hour clock"),
        ({"times": [7]}, "24-hour clock"),
        ({"weekday": "mon"}, "no field 'weekday'"),
        ({"every": 0, "unit": "minute"}, "from 1 to"),
        ({"every": 1.5, "unit": "day"}, "whole number"),
        ({"every": True, "unit": "day"}, "whole number"),
        ({"every": 2}, "needs a `unit`"),
        ({"days": [30], "months": ["feb"]}, "February has no day 30"),
        ({"dates": ["02-30"]}, "a real month and day"),
        ({"at": "2027-01-13T08:00"}, "already passed"),
        ({"at": "2027-03-01"}, "with a time"),
        ({"at": "2027-03-01T09:00", "weekdays": ["mon"]}, "cannot be combined"),
        ({"at": "2027-03-01T09:00", "count": 3}, "needs a rule that repeats"),
        ({"every": 2, "unit": "hour", "times": ["09:00"]}, "Use `window`"),
        ({"unit": "day", "start": "2027-06-10", "until": "2027-06-01"}, "end before"),
        ({"weekdays": ["mon"], "nth": [6]}, "never fire"),
        ({"dates": ["02-29"], "count": 500}, "over 100 years"),
        ({"times": ["09:00"] * 2000}, "too long"),
        ({"cron": "0 0 31 4 *"}, "can never fire"),
        ({"cron": "* * * *"}, "five fields"),
        ({"rrule": "FREQ=DAILY;INTERVAL=0"}, "from 1 to"),
        ({"rrule": "FREQ=DAILY;BYEASTER=0"}, "unknown"),
        ({"rrule": "FREQ=DAILY;BYHOUR=8", "times": ["09:00"]}, "both in the RRULE"),
        ({"zone": "../../etc/passwd", "unit": "day"}, "not a time zone"),
        ({"zone": "Europe", "unit": "day"}, "not a time zone"),
        ({}, "says no time"),
    ],
)
def test_a_bad_rule_is_refused_with_the_reason(fields, reason):
    with pytest.raises(InvalidInput, match=reason):
        read_rule(fields, now=NOW, zone="America/New_York")


@pytest.mark.parametrize(
    "text",
    [
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,WE;COUNT=5",
        "FREQ=MONTHLY;BYDAY=1FR,-1SU;BYHOUR=8,17;BYMINUTE=15",
        "FREQ=MONTHLY;BYDAY=TU,WE,TH;BYSETPOS=3",
        "FREQ=MONTHLY;INTERVAL=18;BYMONTHDAY=13,14,-3",
        "FREQ=YEARLY;BYDAY=20MO",
        "FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO",
        "FREQ=YEARLY;INTERVAL=3;BYYEARDAY=13,100,-1",
        "FREQ=YEARLY;BYMONTH=6,7",
        "FREQ=DAILY;INTERVAL=10;UNTIL=20270301T000000Z",
        "FREQ=MINUTELY;INTERVAL=20;BYHOUR=15,16",
        "FREQ=HOURLY;INTERVAL=3",
    ],
)
def test_rrule_text_means_what_dateutil_says(text):
    start = datetime(2027, 1, 13, 15, tzinfo=ZoneInfo("America/New_York"))
    ours = rule(rrule=f"DTSTART;TZID=America/New_York:20270113T150000\r\nRRULE:{text}", zone="UTC")
    assert fires(ours, NOW, 12) == list(islice(rrulestr(text, dtstart=start), 12))


def test_cron_keeps_its_exceptions_and_exports_where_it_can():
    weekdays = rule(cron="30 9 * * 1-5", exceptions=["2027-01-14"])
    assert shown(weekdays, 2) == ["2027-01-15T09:30-05:00", "2027-01-18T09:30-05:00"]
    assert to_rrule(rule(cron="30 9 * * 6,7")) == "FREQ=DAILY;BYDAY=SA,SU;BYHOUR=9;BYMINUTE=30"
    assert to_rrule(rule(cron="30 4 1,15 * 5")) is None


def test_cron_never_goes_back_in_the_repeated_hour():
    second_pass = datetime.fromisoformat("2027-11-07T01:10-05:00")
    assert shown(rule(cron="30 1 * * *"), 1, second_pass) == ["2027-11-08T01:30-05:00"]


def test_a_description_names_the_zone_unless_it_is_the_readers():
    payday = rule(weekdays="weekdays", nth=[-1], times=["17:00"])
    assert describe(payday, "America/New_York") == "On the last weekday of every month at 17:00"
    assert describe(payday).endswith("at 17:00 (America/New_York)")


def test_the_stored_form_of_the_first_release_still_loads():
    stored = {
        "zone": "Europe/Berlin",
        "every": 2,
        "unit": "month",
        "times": ["08:30"],
        "weekdays": ["mon"],
        "nth": [1],
        "within": "month",
        "shift": 1,
        "start": "2026-11-03",
        "until": "2027-09-30T12:00",
        "exceptions": ["2027-05-01/2027-05-09"],
    }
    loaded = Rule.from_json(stored)
    assert loaded.to_json() == stored
    assert [fire[:10] for fire in shown(loaded, 9)] == ["2027-03-02", "2027-07-06", "2027-09-07"]
