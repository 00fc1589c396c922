"""The small values that a rule is made of. `str` of each is its stored form."""

from datetime import date, time
from enum import StrEnum
from typing import NamedTuple

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
LONGEST_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
ALL_WEEK = (0, 1, 2, 3, 4, 5, 6)
WORKING_DAYS = (0, 1, 2, 3, 4)
WEEKEND = (5, 6)
DEFAULT_TIME = time(9)
DAY_SECONDS = 86_400


class Unit(StrEnum):
    SECOND = "second"
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"

    @property
    def seconds(self) -> int:
        """Zero for the calendar's units, whose length varies."""
        return {"second": 1, "minute": 60, "hour": 3600}.get(self, 0)


class NthWeekday(NamedTuple):
    """Such as the last Friday: (-1, 4)."""

    nth: int
    weekday: int

    def __str__(self) -> str:
        return f"{self.nth}{WEEKDAYS[self.weekday][:3]}"


class Span(NamedTuple):
    """Days from first to last inclusive. Each end is (year, month, day), or (month, day) for every year."""

    first: tuple[int, ...]
    last: tuple[int, ...]

    @classmethod
    def between(cls, first: date, last: date) -> "Span":
        return cls(first.timetuple()[:3], last.timetuple()[:3])

    @property
    def yearly(self) -> bool:
        return len(self.first) == 2

    def holds(self, day: date) -> bool:
        key = (day.month, day.day) if self.yearly else (day.year, day.month, day.day)
        if self.first <= self.last:
            return self.first <= key <= self.last
        return key >= self.first or key <= self.last

    def __str__(self) -> str:
        return "/".join("-".join(f"{number:02}" for number in end) for end in dict.fromkeys(self))


Excepted = Span | NthWeekday | int
"""Dates, an nth weekday of the month, or a day of the month."""


def seconds_of(clock: time) -> int:
    return clock.hour * 3600 + clock.minute * 60 + clock.second


def clock_at(seconds: int) -> time:
    return time(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60)


def clock_text(clock: time) -> str:
    return clock.isoformat("seconds" if clock.second else "minutes")
