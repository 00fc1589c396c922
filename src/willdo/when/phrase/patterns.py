"""The fields of a rule that pick its days."""

from dataclasses import replace
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.when.parts import ALL_WEEK, WEEKDAYS, WORKING_DAYS, Span, Unit
from willdo.when.phrase.said import Clash, Length, Said, Unsure

Fields = dict[str, Any]
DAILY = Length(1, Unit.DAY)
MIXED = "It mixes days that one rule cannot hold. Make a schedule for each."


def day_fields(said: Said) -> Fields:
    said = _rolled(_by_quarter(_dates_as_pattern(said)))
    _check_days_are_named(said)
    fields: Fields = {
        "weekdays": [WEEKDAYS[day] for day in _weekdays(said)],
        "nth_weekdays": [*map(str, said.nth_weekdays)],
        "days": said.days,
        "dates": _yearly_dates(said),
        "weeks": said.weeks,
        "months": _without(said.months, said.skip_months, tuple(range(1, 13))),
        "nth": said.nth,
        "within": said.within if said.nth or said.nth_weekdays else None,
        "shift": said.shift,
    }
    stride = (
        {"every": said.stride.size, "unit": said.stride.unit} if said.stride and said.stride != DAILY else {}
    )
    return {name: value for name, value in fields.items() if value} | stride


def is_seasonal(said: Said) -> bool:
    """Whether "15 June to 15 September" comes round each year."""
    return bool(said.seasons and said.stride and said.stride.unit is Unit.YEAR)


def _check_days_are_named(said: Said) -> None:
    unit = said.stride.unit if said.stride else None
    long_stride = unit in (Unit.MONTH, Unit.YEAR)
    counted = said.nth or said.nth_weekdays
    named = counted or said.days or said.weekdays or said.only_weekdays or said.on or said.seasons
    every_day = said.interval or said.parts or unit is Unit.DAY
    if said.needs_month and not (said.months or long_stride):
        raise Unsure(
            "It is not clear what the days are counted in. Add “of the month”, or say “every other”."
        )
    if long_stride and said.weekdays and not (counted or said.months or said.weeks):
        raise Unsure("It does not say which of the month's weekdays. Add one, as in “the first Monday”.")
    if said.weekdays and said.days and not counted:
        raise Clash(MIXED)
    if not (named or every_day) and (
        said.weeks or said.skip_weekdays or (said.months and unit is not Unit.WEEK)
    ):
        raise Unsure("It does not say on which day. Add one, as in “on Monday” or “on the 1st”.")


def _weekdays(said: Said) -> tuple[int, ...]:
    weekdays = said.weekdays or said.only_weekdays
    if (said.nth and (said.skip_weekdays or said.only_weekdays)) or said.only_weekdays not in ((), weekdays):
        raise Clash(MIXED)
    if said.also_weekdays and (said.nth or said.stride not in (None, DAILY)):
        raise Clash(MIXED)
    if weekdays:
        weekdays = tuple(sorted({*weekdays, *said.also_weekdays}))
    return _without(weekdays, said.skip_weekdays, ALL_WEEK)


def _without(kept: tuple[int, ...], skipped: tuple[int, ...], everything: tuple[int, ...]) -> tuple[int, ...]:
    if not skipped:
        return kept
    if left := tuple(item for item in kept or everything if item not in skipped):
        return left
    raise InvalidInput("Its exceptions leave no day, so it would never fire.")


def _dates_as_pattern(said: Said) -> Said:
    """Beside a repeat, "on Tuesday" is a weekday, and "on the 5th" a day of the month."""
    if not said.on:
        return said
    if any(days.first or days.year or days.doubt or (days.offset and said.on[1:]) for days in said.on):
        raise Clash("It gives both a repeat and a single date. Say “starting” if that is the first day.")
    weekdays = tuple(sorted({days.weekday for days in said.on if days.weekday is not None}))
    rest = replace(said, on=()) | Said(shift=said.on[0].offset)
    if not any(days.day for days in said.on):
        if said.stride == DAILY and len(said.on) == 1:
            raise Clash("It says both every day and one weekday. Keep one of them.")
        return rest | Said(weekdays=weekdays)
    unit, months = said.stride.unit if said.stride else None, {days.month for days in said.on}
    too_often = unit in (Unit.DAY, Unit.WEEK) or (unit is Unit.MONTH and months != {0})
    if too_often or (weekdays and said.on[1:]) or (0 in months and len(months) > 1):
        raise Clash(MIXED)
    if len(months) > 1:
        return said
    days = tuple(days.day for days in said.on)
    return rest | Said(days=days, months=tuple(months - {0}), only_weekdays=weekdays)


def _by_quarter(said: Said) -> Said:
    """Quarters are the calendar's: "quarterly on the 15th" is in January, April, July and October."""
    if not said.stride or said.stride.unit is not Unit.QUARTER:
        return said
    if said.stride.size > 1 or said.months or not (said.days or said.nth or said.nth_weekdays):
        raise Unsure("It does not say which day of the quarter. Say “the first day of every quarter”.")
    rest = replace(said, stride=None, needs_month=False) | Said(within=Unit.QUARTER)
    return rest if said.nth else replace(rest, nth=said.days, days=())


def _yearly_dates(said: Said) -> list[str]:
    ranges = [(days, days) for days in said.on] + list(said.seasons if is_seasonal(said) else ())
    return [
        str(Span((opens.month or closes.month, opens.day), (closes.month or opens.month, closes.day)))
        for opens, closes in ranges
    ]


def _rolled(said: Said) -> Said:
    """The 15th, or the working day before: the last working day among the 13th, 14th and 15th."""
    if not said.roll:
        return said
    if len(said.days) == 1 and not said.weekdays and not said.nth:
        days = tuple(said.days[0] + said.roll * step for step in range(3))
        if all(0 < day <= 28 for day in days) or all(-28 <= day < 0 for day in days):
            return replace(said, days=days, weekdays=WORKING_DAYS, nth=(said.roll,))
    raise Unsure("A rule cannot move that day off the weekend. Try “the first (or last) working day”.")
