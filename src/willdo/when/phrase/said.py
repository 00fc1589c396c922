"""What clauses say, before it is settled into a rule."""

from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

from willdo.when.parts import Excepted, NthWeekday, Unit


class Unsure(Exception):
    """The phrase may have a meaning, and the parser will not guess it. The message says why."""


class Clash(Unsure):
    """Two things were said that cannot both be the schedule's, so one of them may be the task's."""


class Length(NamedTuple):
    size: int
    unit: Unit

    @property
    def seconds(self) -> int:
        return self.size * self.unit.seconds


class Clock(NamedTuple):
    """A time as it was said. `exact` is false while it could be either half of the day."""

    hour: int
    minute: int = 0
    second: int = 0
    exact: bool = True
    early: int = 0  # minutes before the hour, as in "ten to five"
    fold: int = 0
    vague: bool = False  # only a part of the day was named


@dataclass(frozen=True)
class Days:
    """A day or a stretch of days: fixed by `first` and `last`, or the next to fit the other fields."""

    first: date | None = None
    last: date | None = None
    year: int = 0
    month: int = 0
    day: int = 0
    weekday: int | None = None
    offset: int = 0
    whole_week: bool = False
    yearly: bool = False
    doubt: str = ""

    @classmethod
    def on(cls, day: date) -> "Days":
        return cls(day, day)


class Moment(NamedTuple):
    """A start or an end: days, a time, both, or a delay from now."""

    days: Days | None = None
    clock: Clock | None = None
    delay: int = 0


@dataclass(frozen=True)
class Said:
    """Each clause fills a few of these slots. Slots named as in `Rule` mean the same."""

    repeats: bool = False
    stride: Length | None = None  # every 2 weeks
    interval: Length | None = None  # every 2 hours
    delay: int = 0  # in 2 hours, as seconds
    lead: int = 0  # 10 minutes before, as seconds
    on: tuple[Days, ...] = ()  # tomorrow; 3 March
    during: Days | None = None  # next week
    weekdays: tuple[int, ...] = ()
    only_weekdays: tuple[int, ...] = ()
    also_weekdays: tuple[int, ...] = ()  # weekends included
    nth_weekdays: tuple[NthWeekday, ...] = ()
    days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    seasons: tuple[tuple[Days, Days], ...] = ()  # from 5 July to 8 July
    nth: tuple[int, ...] = ()
    within: Unit | None = None
    shift: int = 0
    roll: int = 0  # to the working day before (-1) or after (1)
    needs_month: bool = False  # "the second Tuesday" means something only beside "monthly"
    clocks: tuple[Clock, ...] = ()
    parts: tuple[str, ...] = ()
    hint: str = ""  # "after dinner" is no time, but makes "at 8" the evening
    minutes: tuple[int, ...] = ()
    window: tuple[Clock, Clock] | None = None
    start: Moment | None = None
    until: Moment | None = None
    lasting: Length | None = None
    consecutive: bool = False  # "for the next 5 days" is every day unless it says otherwise
    thereafter: bool = False
    total: int = 0  # 5 times
    each_period: int = 0  # twice a day
    skip_weekdays: tuple[int, ...] = ()
    skip_months: tuple[int, ...] = ()
    skip_dates: tuple[tuple[Days, Days], ...] = ()
    skip_clocks: tuple[tuple[Clock, Clock], ...] = ()
    exceptions: tuple[Excepted, ...] = ()
    zone: str = ""
    cron: str = ""
    rrule: str = ""
    past: bool = False
    doubt: str = ""

    def __or__(self, other: "Said") -> "Said":
        """Both together. Exceptions add up; any other slot can be filled only one way."""
        merged = {}
        for name in other.slots:
            mine, theirs = getattr(self, name), getattr(other, name)
            if name in SKIPS:
                theirs = mine + theirs
            elif isinstance(mine, Moment) and not any(a and b for a, b in zip(mine, theirs, strict=True)):
                theirs = Moment(
                    mine.days or theirs.days, mine.clock or theirs.clock, mine.delay or theirs.delay
                )
            elif mine and mine != theirs:
                raise Clash("It names times that do not go together. Say one schedule at a time.")
            merged[name] = theirs
        return replace(self, **merged)

    @cached_property
    def slots(self) -> frozenset[str]:
        return frozenset(name for name in _SLOTS if getattr(self, name))

    @property
    def every_clock(self) -> list[Clock]:
        return [*self.clocks, *(end.clock for end in (self.start, self.until) if end and end.clock)]

    @property
    def has_time(self) -> bool:
        return bool(self.clocks or self.parts)


_SLOTS = [field.name for field in fields(Said)]
SKIPS = {"skip_weekdays", "skip_months", "skip_dates", "skip_clocks", "exceptions"}
LIMITS = SKIPS | {
    "start",
    "until",
    "lasting",
    "consecutive",
    "total",
    "seasons",
    "zone",
    "only_weekdays",
    "roll",
}
DAY_SLOTS = {"stride", "on", "during", "weekdays", "nth_weekdays", "days", "weeks", "months", "nth", "shift"}
