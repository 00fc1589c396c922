"""The one rule type, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from willdo.core.clock import find_zone
from willdo.when.parts import WEEKDAYS, Excepted, NthWeekday, Span, Unit, clock_text
from willdo.when.values import read_fields
from willdo.when.zones import day_end, day_start


@dataclass(frozen=True)
class Rule:
    """When something fires. Make one with `read_rule`; docs/schedule-phrases.md explains each field.

    A rule is one of three things: instants (`at`), a `cron` line, or a repeat (`unit`).
    Its instants are held in UTC, and Monday is weekday 0.
    """

    zone: str
    at: tuple[datetime, ...] = ()
    cron: str | None = None
    every: int = 1
    unit: Unit | None = None
    times: tuple[time, ...] = ()
    minutes: tuple[int, ...] = ()
    window: tuple[time, time] | None = None
    weekdays: tuple[int, ...] = ()
    nth_weekdays: tuple[NthWeekday, ...] = ()
    days: tuple[int, ...] = ()
    dates: tuple[Span, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    nth: tuple[int, ...] = ()
    within: Unit | None = None
    shift: int = 0
    start: datetime | None = None
    until: datetime | None = None
    exceptions: tuple[Excepted, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Rule":
        """Load what `to_json` stored, however long ago. Anything else goes through `read_rule`."""
        zone = find_zone(data["zone"])
        return cls(str(zone), **read_fields({name: data[name] for name in data if name != "zone"}, zone))

    def to_json(self) -> dict[str, Any]:
        """Only the fields that are set."""
        data = {field.name: self._plain(getattr(self, field.name)) for field in fields(self)}
        data["every"] = self.unit and self.every
        data["weekdays"] = [WEEKDAYS[weekday][:3] for weekday in self.weekdays]
        for name, moment, edge in (("start", self.start, day_start), ("until", self.until, day_end)):
            if moment and moment == edge(day := moment.astimezone(self.tzinfo).date(), self.tzinfo):
                data[name] = day.isoformat()
        return {name: value for name, value in data.items() if value}

    @property
    def tzinfo(self) -> ZoneInfo:
        return find_zone(self.zone)

    @property
    def step(self) -> int:
        """Seconds between fires when the unit is shorter than a day, else zero."""
        return self.every * self.unit.seconds if self.unit else 0

    @property
    def is_timer(self) -> bool:
        """Whether it counts elapsed time, and does not follow the wall clock."""
        return bool(self.step) and not self.window and not self.minutes

    @property
    def picks_days(self) -> bool:
        return bool(self.weekdays or self.nth_weekdays or self.days or self.dates or self.nth)

    @property
    def clamped_days(self) -> tuple[int, ...]:
        """The days of the month, if the fields say "these, or the last day of a month that is too short"."""
        last, *days = self.days or (0,)
        in_order = self.nth == tuple(range(1, len(days) + 1)) and self.within is Unit.MONTH
        fits = last == -1 and in_order and not self.weekdays and days and days[0] > 0 and days[-1] > 28
        return tuple(days) if fits else ()

    def _plain(self, value: object) -> Any:
        match value:
            case Span() | NthWeekday() | Unit():
                return str(value)
            case tuple():
                return [self._plain(item) for item in value]
            case time():
                return clock_text(value)
            case datetime():
                # Only the second pass through a repeated hour needs its offset.
                local = value.astimezone(self.tzinfo)
                return local.isoformat() if local.fold else f"{local.date()}T{clock_text(local.time())}"
        return value
