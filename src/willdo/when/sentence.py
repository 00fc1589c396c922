"""A rule as a plain sentence, which the parser reads back to the same fire times."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, tzinfo

from willdo.when.parts import (
    ALL_WEEK,
    LONGEST_MONTH,
    MONTHS,
    WEEKDAYS,
    WEEKEND,
    WORKING_DAYS,
    Excepted,
    NthWeekday,
    Span,
    Unit,
    clock_text,
)
from willdo.when.phrase.language import ENGLISH
from willdo.when.rule import Rule
from willdo.when.translation import in_language
from willdo.when.zones import day_end, day_start

POSITIONS = ("first", "second", "third", "fourth", "fifth")


def describe(rule: Rule, zone: str | tzinfo | None = None, language: str = ENGLISH) -> str:
    """The sentence names the rule's zone, unless that is `zone`, the reader's own.

    A rule that is beyond the everyday forms of `language` is described in English.
    """
    if language != ENGLISH and (translated := in_language(rule, language)):
        clauses = [translated]
    elif rule.at:
        clauses = [" and ".join(f"on {_moment(moment, rule)}" for moment in rule.at)]
    else:
        clauses = [_cron(rule.cron) if rule.cron else _repeat(rule), *_skipped_months(rule), *_limits(rule)]
    sentence = ", ".join(clauses) + ("" if str(zone) == rule.zone else f" ({rule.zone})")
    return sentence[0].upper() + sentence[1:]


def date_text(day: date) -> str:
    return f"{_weekday(day.weekday())} {day.day} {_month(day.month)} {day.year}"


def _cron(cron: str) -> str:
    from cronsim.explain import explain

    meaning = explain(cron.upper()).replace("31th", "31st")
    return f"cron {cron} ({meaning[0].lower()}{meaning[1:]})"


def _skipped_months(rule: Rule) -> list[str]:
    """The months that lack a day that the rule names."""
    days, months = () if rule.nth else rule.days, rule.months or tuple(range(1, 13))
    if rule.cron:
        from cronsim import CronSim

        line = CronSim(rule.cron, datetime.fromisoformat("2000-01-01"))
        # A step or a range of days, such as */2, names no day of its own.
        names_days = line.day_and and not {"*", "/", "-"} & set(rule.cron.split()[2])
        days, months = tuple(line.days) * names_days, tuple(sorted(line.months))
    last = max(days, default=0)
    short = [month for month in months if last > LONGEST_MONTH[month - 1] - (month == 2)]
    if not short or len(months) == 1:
        return []
    verb = "skips" if len(days) == 1 else f"skips the {_ordinal(last)} in"
    return [f"which {verb} {_listed(map(_month, short))}{' outside leap years' * (last == 29)}"]


def _repeat(rule: Rule) -> str:
    days = _shifted(rule, _picked_days(rule)) if rule.picks_days else ""
    if rule.weekdays and (rule.days or rule.dates) and not rule.nth:
        days += f" if that is a {_weekday_set(rule.weekdays, 'or')}"
    seasons = _seasons(rule)
    if rule.step:
        words = [_interval(rule), days, *seasons]
    else:
        stride = _every(rule) if rule.every > 1 or not days else ""
        if not stride and _by_weekday_alone(rule):
            days = f"every {_weekday_set(rule.weekdays, 'and')}"
        if stride and _by_weekday_alone(rule) and rule.unit in (Unit.MONTH, Unit.YEAR):
            days = f"only {days}"
        words = [stride, days, *seasons, f"at {_listed(map(clock_text, rule.times))}"]
    return " ".join(filter(None, words)).replace(" ,", ",").removeprefix(", ")


def _every(rule: Rule) -> str:
    return f"every {rule.unit}" if rule.every == 1 else f"every {rule.every} {rule.unit}s"


def _interval(rule: Rule) -> str:
    words = [_every(rule)]
    if rule.minutes:
        words.append(
            "on the hour" if rule.minutes == (0,) else f"at {_listed(f':{m:02}' for m in rule.minutes)}"
        )
    if rule.window:
        opens, closes = rule.window
        # Only 10, 11 and 12 can be mistaken for the other half of the day.
        unclear = closes <= opens and 10 <= closes.hour <= opens.hour <= 12
        ends = (clock_text(end) + (" pm" if end.hour == 12 else " am") * unclear for end in rule.window)
        words.append(f"from {' to '.join(ends)}")
    return " ".join(words)


def _by_weekday_alone(rule: Rule) -> bool:
    return bool(rule.weekdays) and not (rule.nth or rule.days or rule.dates)


def _picked_days(rule: Rule) -> str:
    strided = rule.every > 1 and not rule.step
    article = "the" if strided else "every"
    period = f"of {article} {rule.within or Unit.MONTH}"
    if _names_its_month(rule):
        period = f"of {_month(rule.months[0])}" + ("" if strided else " every year")
    if rule.nth_weekdays:
        return f"the {_listed(map(_nth_weekday, rule.nth_weekdays))} {period}"
    if rule.clamped_days:
        return f"{_month_days(rule.clamped_days)} {period} (or the last day of a shorter month)"
    if rule.nth:
        among = f" among {_month_days(rule.days)}" if rule.days else ""
        positions = _listed(map(_position, _from_the_front(rule.nth)))
        return f"the {positions} {_weekday_set(rule.weekdays or ALL_WEEK, 'or')}{among} {period}"
    if rule.days:
        return f"{_month_days(rule.days)} {period}"
    if rule.dates:
        return _listed(map(_span, rule.dates)) + ("" if strided else " every year")
    return _plural_weekdays(rule.weekdays)


def _names_its_month(rule: Rule) -> bool:
    counted = rule.days or rule.nth or rule.nth_weekdays
    return bool(counted) and len(rule.months) == 1 and rule.within in (None, Unit.MONTH)


def _shifted(rule: Rule, days: str) -> str:
    if not rule.shift:
        return f"on {days}"
    side, distance = "after" if rule.shift > 0 else "before", abs(rule.shift)
    weekdays = {*rule.weekdays, *(nth.weekday for nth in rule.nth_weekdays)}
    if len(weekdays) == 1 and distance < 7 and (rule.nth or rule.nth_weekdays):
        return f"on the {_weekday((min(weekdays) + rule.shift) % 7)} {side} {days}"
    return f", {distance} day{'s' * (distance > 1)} {side} {days}"


def _seasons(rule: Rule) -> list[str]:
    words = []
    if rule.weeks:
        parity = {tuple(range(1, 54, 2)): "odd weeks", tuple(range(2, 54, 2)): "even weeks"}
        numbers = f"week{'s' * (len(rule.weeks) > 1)} {_listed(map(str, rule.weeks))}"
        words.append(f"in {parity.get(rule.weeks, numbers)}")
    if len(rule.months) in range(9, 12):
        words.append(f"except in {_listed(_month(m) for m in range(1, 13) if m not in rule.months)}")
    elif rule.months and not _names_its_month(rule):
        words.append(f"in {_listed(map(_month, rule.months))}")
    return words


def _limits(rule: Rule) -> list[str]:
    clauses = []
    if rule.start:
        clauses.append(f"starting {_moment(rule.start, rule, None if rule.is_timer else day_start)}")
    if rule.until:
        clauses.append(f"until {_moment(rule.until, rule, day_end)}")
    return clauses + [f"except {_exception(exception)}" for exception in rule.exceptions]


def _moment(moment: datetime, rule: Rule, edge: Callable[[date, tzinfo], datetime] | None = None) -> str:
    local = moment.astimezone(rule.tzinfo)
    if edge and edge(local.date(), rule.tzinfo) == moment:
        return date_text(local)
    return f"{date_text(local)} at {clock_text(local.time())}{' after the clocks go back' * local.fold}"


def _exception(exception: Excepted) -> str:
    if isinstance(exception, Span):
        return _span(exception) + " every year" * exception.yearly
    if isinstance(exception, NthWeekday):
        return f"the {_nth_weekday(exception)} of the month"
    return f"{_month_days((exception,))} of the month"


def _span(span: Span) -> str:
    ends = [[end[-1], _month(end[-2]), *end[:-2]] for end in dict.fromkeys(span)]
    return " to ".join(" ".join(map(str, end)) for end in ends)


def _month_days(days: tuple[int, ...]) -> str:
    names = (_ordinal(day) if day > 0 else _position(day) for day in _from_the_front(days))
    return f"the {_listed(names)}{' day' * (min(days) < 0)}"


def _from_the_front(positions: tuple[int, ...]) -> list[int]:
    return sorted(positions, key=lambda position: (position < 0, position))


def _nth_weekday(nth: NthWeekday) -> str:
    return f"{_position(nth.nth)} {_weekday(nth.weekday)}"


def _position(nth: int) -> str:
    if nth < 0:
        return "last" if nth == -1 else f"{_position(-nth)} to last"
    return POSITIONS[nth - 1] if nth <= len(POSITIONS) else _ordinal(nth)


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"


def _weekday_set(weekdays: tuple[int, ...], joiner: str) -> str:
    groups = {ALL_WEEK: "day", WORKING_DAYS: "weekday", WEEKEND: "weekend day"}
    return groups.get(weekdays) or _listed(map(_weekday, weekdays), joiner)


def _plural_weekdays(weekdays: tuple[int, ...]) -> str:
    groups = {WORKING_DAYS: "weekdays", WEEKEND: "weekends"}
    return groups.get(weekdays) or _listed(f"{_weekday(day)}s" for day in weekdays)


def _weekday(weekday: int) -> str:
    return WEEKDAYS[weekday].title()


def _month(month: int) -> str:
    return MONTHS[month - 1].title()


def _listed(items: Iterable[str], joiner: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {joiner} {last}" if others else last
