"""Which days a rule fires on."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby

from willdo.when.parts import Excepted, NthWeekday, Span, Unit
from willdo.when.rule import Rule

ONE_DAY = timedelta(days=1)
HORIZON_YEARS = 100
HORIZON = timedelta(days=HORIZON_YEARS * 365.25)
MONTHS_IN = {Unit.MONTH: 1, Unit.QUARTER: 3, Unit.YEAR: 12}


def firing_days(rule: Rule, first: date, last: date) -> Iterator[date]:
    """Picked days that are on the stride, moved by the shift, less the exceptions."""
    shift = timedelta(days=rule.shift)
    unit = rule.unit if rule.every > 1 and not rule.step else None
    origin = _stride_origin(rule, unit) if unit else 0
    for day in _picked_days(rule, first - shift, last - shift):
        on_stride = not unit or (period_number(day, unit) - origin) % rule.every == 0
        if on_stride and not is_excepted(rule, day + shift):
            yield day + shift


def is_excepted(rule: Rule, day: date) -> bool:
    return any(_covers(exception, day) for exception in rule.exceptions)


def period_number(day: date, unit: Unit) -> int:
    if unit in MONTHS_IN:
        return (day.year * 12 + day.month - 1) // MONTHS_IN[unit]
    return (day.toordinal() - 1) // (7 if unit is Unit.WEEK else 1)


def period_of(day: date, unit: Unit, later: int = 0) -> tuple[date, date]:
    """First and last day of the week, month, quarter or year that holds a day, or of one so many later."""
    number = period_number(day, unit) + later
    return _period_start(number, unit), _period_start(number + 1, unit) - ONE_DAY


def add_periods(day: date, count: int, unit: Unit) -> date:
    """A day that the later month lacks becomes its last."""
    if unit not in MONTHS_IN:
        return day + timedelta(days=count * (7 if unit is Unit.WEEK else 1))
    _, last = period_of(day, Unit.MONTH, count * MONTHS_IN[unit])
    return last.replace(day=min(day.day, last.day))


def _period_start(number: int, unit: Unit) -> date:
    if unit not in MONTHS_IN:
        return date.fromordinal(number * (7 if unit is Unit.WEEK else 1) + 1)
    year, month = divmod(number * MONTHS_IN[unit], 12)
    return date(year, month + 1, 1)


def _stride_origin(rule: Rule, unit: Unit) -> int:
    """The period of the first match from the start. Exceptions are ignored, so adding one moves nothing."""
    assert rule.start
    start = rule.start.astimezone(rule.tzinfo)
    first = start.date() + timedelta(days=(start.time() > rule.times[-1]) - rule.shift)
    return period_number(next(_picked_days(rule, first, first + HORIZON), first), unit)


def _picked_days(rule: Rule, first: date, last: date) -> Iterator[date]:
    if not rule.nth:
        yield from _matching_days(rule, first, last)
        return
    within = rule.within or Unit.MONTH
    matches = _matching_days(rule, period_of(first, within)[0], period_of(last, within)[1])
    for _, group in groupby(matches, lambda day: period_number(day, within)):
        days = list(group)
        picked = {days[nth - (nth > 0)] for nth in rule.nth if abs(nth) <= len(days)}
        yield from sorted(day for day in picked if first <= day <= last)


def _matching_days(rule: Rule, first: date, last: date) -> Iterator[date]:
    while first <= last:
        closes = period_of(first, Unit.MONTH)[1]
        if not rule.months or first.month in rule.months:
            wanted = (
                sorted({day + (closes.day + 1) * (day < 0) for day in rule.days}) if rule.days else range(32)
            )
            numbers = (number for number in wanted if first.day <= number <= min(closes, last).day)
            yield from (day for number in numbers if _matches(rule, day := first.replace(day=number)))
        first = closes + ONE_DAY


def _matches(rule: Rule, day: date) -> bool:
    within = rule.within or Unit.MONTH
    return (
        (not rule.weekdays or day.weekday() in rule.weekdays)
        and (not rule.dates or any(span.holds(day) for span in rule.dates))
        and (not rule.weeks or day.isocalendar().week in rule.weeks)
        and (not rule.nth_weekdays or any(_is_nth(nth, day, within) for nth in rule.nth_weekdays))
    )


def _covers(exception: Excepted, day: date) -> bool:
    if isinstance(exception, Span):
        return exception.holds(day)
    if isinstance(exception, NthWeekday):
        return _is_nth(exception, day, Unit.MONTH)
    return exception in (day.day, day.day - period_of(day, Unit.MONTH)[1].day - 1)


def _is_nth(wanted: NthWeekday, day: date, within: Unit) -> bool:
    if day.weekday() != wanted.weekday:
        return False
    first, last = period_of(day, within)
    return wanted.nth in ((day - first).days // 7 + 1, -((last - day).days // 7) - 1)
