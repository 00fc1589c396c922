"""What the words say about time, before the calendar is consulted."""

from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from willdo.when.parts import Unit

PART_HOURS = {"morning": 9, "noon": 12, "afternoon": 15, "evening": 18, "night": 20, "midnight": 0}
LIMITS = {"start", "start_time", "until", "until_time", "length", "count", "excepted"}
TWO_SCHEDULES = "That seems to be more than one schedule. Ask for each on its own."


class Slot(Enum):
    """A question about a schedule that words can answer."""

    CLOCK = auto()
    DAY = auto()
    REPEAT = auto()
    LIMIT = auto()


class Unsure(Exception):
    """The words could mean something else. `readings` are the meanings worth offering, if any."""

    def __init__(self, reason: str, *readings: "Timing") -> None:
        super().__init__(reason)
        self.readings = readings


class Clock(NamedTuple):
    """A time as it was said. With no hour it is only a part of the day."""

    hour: int | None = None
    minute: int = 0
    second: int = 0
    half: str = ""
    """Either "am" or "pm", "24" for the 24-hour clock, or "h" for that unless a part of the day is named."""
    part: str = ""
    early: int = 0
    """Minutes before the hour, as in "ten to five"."""
    bare: bool = False
    """It is a number alone, which only its place makes a time."""
    colon: bool = False
    fold: int = 0
    """1 for the second pass through an hour that the clocks repeat."""


class Length(NamedTuple):
    amount: float
    unit: Unit
    weekdays: tuple[int, ...] = ()
    """If set, only these days are counted."""

    @property
    def seconds(self) -> float:
        """Zero for a day or longer."""
        return self.amount * self.unit.seconds


class Day(NamedTuple):
    """A day as it was said. What is not set is open: "the 5th" fits a day of every month."""

    weekdays: tuple[int, ...] = ()
    day: int = 0
    month: int = 0
    year: int = 0
    nth: int = 0
    within: Unit | None = None
    later: int | None = None
    """Which `within` it lies in: 0 for this one, and 1 for the next."""
    shift: tuple[Length, ...] = ()
    repeats: bool = False
    said_next: bool = False
    among: tuple[int, ...] = ()
    otherwise: "Day | None" = None
    """The other meaning of a date such as 3/4."""


TODAY = Day(within=Unit.DAY, later=0)


@dataclass(frozen=True)
class Timing:
    places: frozenset[int] = frozenset()
    """The tokens that said it."""
    times: tuple[Clock, ...] = ()
    days: tuple[Day, ...] = ()
    moments: tuple[tuple[Day, Clock], ...] = ()
    dates: tuple[tuple[Day, Day], ...] = ()
    """Ranges of days in each year."""
    period: Day | None = None
    delay: float = 0
    """Seconds from now."""
    offset: float = 0
    """Seconds from `times`."""
    repeats: bool = False
    unit: Unit | None = None
    every: int = 0
    per: int = 0
    """How often in each `unit`. It is only checked against the times or days that are listed."""
    window: tuple[Clock, Clock] | None = None
    minutes: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    skips_short_months: bool = False
    start: Day | None = None
    start_time: Clock | None = None
    until: Day | None = None
    until_time: Clock | None = None
    length: Length | None = None
    count: int = 0
    excepted: tuple[tuple[Day, Day], ...] = ()
    zone: str = ""
    cron: str = ""
    rrule: str = ""
    other_reading: "Timing | None" = None
    needs_company: bool = False
    """The words are about time only beside other such words."""

    def but(self, **changes: Any) -> "Timing":
        return replace(self, **changes)

    @property
    def said(self) -> set[str]:
        """The names of what is set."""
        return {name for name in _NAMES if getattr(self, name)} - {"places", "needs_company"}

    @property
    def recurs(self) -> bool:
        return bool(self.repeats or self.unit or self.cron or self.rrule)

    @property
    def is_interval(self) -> bool:
        return bool(self.unit and self.unit.seconds)

    @property
    def has_hour(self) -> bool:
        return any(clock.hour is not None or clock.part in ("noon", "midnight") for clock in self.times)

    @property
    def open_slots(self) -> set[Slot]:
        """What further words could still add to it."""
        if self.delay or self.cron or self.rrule:
            return set()
        is_dated = any(day.later is not None or day.year for day in self.days)
        is_open = {
            Slot.CLOCK: not (self.has_hour or self.window),
            Slot.DAY: not (self.days or self.dates),
            Slot.REPEAT: not is_dated and not self.unit,
            Slot.LIMIT: self.recurs,
        }
        return {slot for slot in Slot if is_open[slot]}

    def joined(self, other: "Timing", listed: bool = False) -> "Timing | None":
        """Both together, or None if they disagree. After "and" (`listed`), days or times add up."""
        merged = {name: getattr(self, name) or getattr(other, name) for name in _NAMES}
        merged |= {"places": self.places | other.places, "excepted": self.excepted + other.excepted}
        merged["needs_company"] = self.needs_company and other.needs_company
        differing = {name for name in self.said & other.said if getattr(self, name) != getattr(other, name)}
        for name in differing - {"excepted"}:
            mine, theirs = getattr(self, name), getattr(other, name)
            if listed and differing == {name} and name in ("days", "times") and self.recurs == other.recurs:
                merged[name] = mine + theirs
            elif name == "times" and (times := _in_parts(mine, theirs) or _in_parts(theirs, mine)):
                merged[name] = times
            elif name == "days" and len(mine) == len(theirs) == 1 and (day := _same_day(*mine, *theirs)):
                merged[name] = (day,)
            elif name in ("unit", "every") and (interval := _daily_interval(self, other)):
                merged |= {"unit": interval.unit, "every": interval.every}
                merged["repeats"] |= Unit.YEAR in (self.unit, other.unit)
            else:
                return None
        return Timing(**merged)


_NAMES = [field.name for field in fields(Timing)]


def _in_parts(parts: tuple[Clock, ...], clocks: tuple[Clock, ...]) -> tuple[Clock, ...]:
    """ "Every evening" and "at 8" are one time."""
    if any(part.hour is not None for part in parts) or len(parts) not in (1, len(clocks)):
        return ()
    pairs = list(zip(parts * len(clocks), clocks, strict=False))
    if any(clock.part not in ("", "midnight", part.part) for part, clock in pairs):
        return ()
    return tuple(
        Clock(12, part=part.part) if clock.part == "midnight" else clock._replace(part=part.part)
        for part, clock in pairs
    )


def _same_day(one: Day, other: Day) -> Day | None:
    """A weekday beside a date names the same day, which is checked later."""
    for weekday, date in ((one, other), (other, one)):
        if (
            weekday == Day(weekday.weekdays)
            and (date.day or (date.within is Unit.DAY and not date.shift))
            and not date.weekdays
        ):
            return date._replace(weekdays=weekday.weekdays)
    return None


def _daily_interval(one: Timing, other: Timing) -> Timing | None:
    """Beside "every 2 hours", "every day" and "every year" only say that it goes on."""
    for daily, interval in ((one, other), (other, one)):
        if (
            daily.unit in (Unit.DAY, Unit.YEAR)
            and (daily.every, daily.per) == (1, 0)
            and interval.is_interval
        ):
            return interval
    return None
