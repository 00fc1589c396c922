"""Seeded rules of every shape, begun close to a clock change."""

import random
from datetime import UTC, datetime, timedelta

from willdo.core.errors import InvalidInput
from willdo.when import read_rule

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
CLOCK_CHANGES = {
    "America/New_York": ["2027-03-14T07:00", "2027-11-07T06:00"],
    "Europe/London": ["2027-03-28T01:00", "2027-10-31T01:00"],
    "Australia/Lord_Howe": ["2027-04-03T15:00", "2027-10-02T15:30"],
    "America/Santiago": ["2027-04-04T03:00", "2027-09-05T04:00"],  # at midnight
    "America/Nuuk": ["2027-03-28T01:00", "2027-10-31T01:00"],  # 23:00 becomes the next day
    "Asia/Kathmandu": ["2027-12-31T18:15"],
    "UTC-03:30": ["2028-02-29T00:00"],
}


def random_rules(seed, count):
    """Pairs of a valid rule and the time that it was made."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        zone = rng.choice(list(CLOCK_CHANGES))
        change = datetime.fromisoformat(rng.choice(CLOCK_CHANGES[zone])).replace(tzinfo=UTC)
        now = change - timedelta(minutes=rng.randrange(-90, rng.choice([180, 3000, 90_000])))
        try:
            found.append((read_rule(_fields(rng, now), now=now, zone=zone), now))
        except InvalidInput:
            continue
    return found


def _fields(rng, now):
    if rng.random() < 0.08:
        return {"at": [(now + timedelta(minutes=m)).isoformat() for m in _some(rng, range(1, 300))]}
    return _days(rng) | _times(rng) | _limits(rng, now)


def _some(rng, choices, most=3):
    return rng.sample(list(choices), rng.randint(1, most))


def _clock(rng):
    return f"{rng.choice([0, 1, 2, 2, 3, 7, 12, 17, 23]):02}:{rng.choice([0, 0, 15, 30, 45]):02}"


def _days(rng):
    weekdays, days = _some(rng, WEEKDAYS, 5), _some(rng, [1, 2, 13, 14, 28, 29, 31, -1, -2, -7])
    within = rng.choice(["week", "month", "month", "quarter", "year"])
    nth = _some(rng, [1, 2, 3, 5, 11, -1, -2])
    fields = rng.choice(
        [
            {},
            {},
            {"weekdays": weekdays},
            {"weekdays": rng.choice(["weekdays", "weekends"])},
            {"days": days},
            {"days": days, "weekdays": weekdays},
            {"nth": nth, "within": within},
            {"nth": nth, "within": within, "weekdays": weekdays},
            {"nth": nth[:1], "weekdays": weekdays[:1]},
            {"nth": nth[:1], "weekdays": "weekdays", "days": days},
            {"nth_weekdays": [f"{n}{day}" for n, day in zip(nth, weekdays, strict=False)], "within": within},
            {"dates": _some(rng, ["02-29", "03-14", "11-07", "03-20/04-10", "12-20/01-05"])},
        ]
    )
    extras = {"months": _some(rng, range(1, 13), rng.choice([2, 11])), "weeks": _some(rng, range(1, 54), 9)}
    extras["shift"] = rng.choice([-9, -3, -1, 1, 2, 7])
    return fields | {name: value for name, value in extras.items() if rng.random() < 0.15}


def _times(rng):
    times, window = [_clock(rng) for _ in range(rng.randint(1, 3))], [_clock(rng), _clock(rng)]
    interval = {"every": rng.choice([20, 30, 45, 90]), "unit": "minute"}
    return rng.choice(
        [
            {"times": times},
            {"times": times},
            {
                "times": times,
                "every": rng.randint(1, 3),
                "unit": rng.choice(["day", "week", "month", "year"]),
            },
            {"times": times, "every": rng.randint(2, 5), "unit": rng.choice(["day", "week", "month"])},
            interval,
            {"every": rng.choice([1, 5, 36]), "unit": "hour"},
            interval | {"window": window},
            {"unit": "hour", "minutes": _some(rng, [0, 15, 30, 50])},
            {"every": 2, "unit": "hour", "minutes": [rng.choice([0, 20])], "window": window},
        ]
    )


def _limits(rng, now):
    def day(most):
        return (now + timedelta(days=rng.randrange(most))).date().isoformat()

    limits = {
        "start": rng.choice([day(20), f"{day(3)}T{_clock(rng)}"]),
        "until": rng.choice([day(400), f"{day(9)}T{_clock(rng)}"]),
        "count": rng.randint(1, 9),
        "exceptions": _some(
            rng, [day(9), f"{day(2)}/{day(30)}", "03-15", "10-25/11-09", "-1sun", "2mon", 1, -1]
        ),
    }
    return {name: value for name, value in limits.items() if rng.random() < 0.2}
