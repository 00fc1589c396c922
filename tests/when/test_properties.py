import json
import random
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from dateutil.rrule import rrulestr

from benchmarks.when import labelled_files, load
from tests.when.naive_walk import walk
from tests.when.random_rules import random_rules
from willdo.when import Rule, describe, fires, next_fire, read_request, read_rule, to_rrule
from willdo.when.request import FAULT


def instants(rule, after, count=12):
    return [fire.astimezone(UTC) for fire in fires(rule, after, count)]


@pytest.mark.parametrize("seed", range(2))
def test_fire_times_equal_a_walk_through_every_day(seed):
    for rule, now in random_rules(seed, 100):
        days = 6 if rule.step else 100
        expected = walk(rule, now, days)[:80]
        found = [
            fire for fire in instants(rule, now, len(expected) + 1) if fire <= now + timedelta(days=days)
        ]
        assert found[:80] == expected, (rule.to_json(), now)


@pytest.mark.parametrize("seed", range(2))
def test_a_description_reads_back_to_the_same_fire_times(seed):
    for rule, now in random_rules(seed, 100):
        reading = read_request(describe(rule), now=now, zone="Asia/Tokyo")
        assert reading.ok, (describe(rule), reading.reason)
        assert instants(reading.rule, now) == instants(rule, now), (describe(rule), reading.description)


def test_a_description_still_reads_back_when_the_rule_is_old():
    for rule, made in random_rules(5, 100):
        now = made + timedelta(days=500)
        if next_fire(rule, now):
            reading = read_request(describe(rule, rule.zone), now=now, zone=rule.zone)
            assert reading.ok, (describe(rule), reading.reason)
            assert instants(reading.rule, now, 4) == instants(rule, now, 4), describe(rule)


def test_a_stored_rule_loads_and_validates_as_itself():
    for rule, now in random_rules(6, 150):
        stored = json.loads(json.dumps(rule.to_json()))
        assert Rule.from_json(stored) == rule
        assert read_rule(stored, now=now, zone="UTC") == rule


def test_an_exported_rrule_gives_the_same_times_in_dateutil_and_when_read_back():
    exported = 0
    for rule, now in random_rules(7, 400):
        rule = Rule.from_json(rule.to_json() | {"zone": "UTC"})
        expected = instants(rule, now, 5)
        if (text := to_rrule(rule)) and len(expected) == 5:
            exported += 1
            assert list(islice(rrulestr(text, dtstart=expected[0]), 5)) == expected, (text, rule.to_json())
            again = read_rule(
                {"rrule": f"DTSTART:{expected[0]:%Y%m%dT%H%M%SZ}\nRRULE:{text}"}, now=now, zone="UTC"
            )
            assert instants(again, now, 5) == expected, text
    assert exported > 50


def test_reading_never_raises_and_what_it_accepts_fires():
    rng, now = random.Random(8), datetime(2027, 1, 31, 23, 59, 59, 500, tzinfo=UTC)
    texts = [phrase.text.split() for path in labelled_files() for phrase in load(path)]
    oddities = (
        "0 00 99 999999 0th 400th 13/13 0/0 9999-99-99 2399 24:00 :99 1.5 - ( ' \" İ ٣ ² \0 \ud800 utc+99"
    )
    for _ in range(700):
        words = rng.choice(texts)[: rng.randrange(20)] + rng.choice(texts)[-rng.randrange(8) :]
        for _ in range(rng.randrange(3)):
            words[rng.randrange(len(words))] = rng.choice(rng.choice([oddities.split(), rng.choice(texts)]))
        reading = read_request(" ".join(words), now=now, zone="America/Santiago")
        shown = reading.to_json(1, now)
        assert reading.reason != FAULT, words
        assert all(choice.ok for choice in reading.choices), words
        assert shown["fires"] and shown["title"] if reading.ok else shown["reason"], words
