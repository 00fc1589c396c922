"""Reading one field of a rule's JSON. A value is read rightly or rejected; none is dropped."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.when.parts import MONTHS, WEEKDAYS, WEEKEND, WORKING_DAYS, Excepted, NthWeekday, Span, Unit
from willdo.when.zones import day_end, day_start

MAX_ITEMS = 1500
MAX_SPANS = 100
YEARS = range(1970, 2400)
Reader = Callable[[Any], Any]


def read_fields(data: Mapping[str, Any], zone: tzinfo) -> dict[str, Any]:
    readers = _readers(zone)
    fields = {}
    for name, value in data.items():
        if name not in readers:
            known = ", ".join(["zone", *readers, "count", "rrule"])
            raise InvalidInput(f"A rule has no field {str(name)[:40]!r}. Its fields are {known}.")
        fields[name] = read_field(name, value, *readers[name])
    return fields


def read_field(name: str, value: Any, reader: Reader, expected: str) -> Any:
    try:
        return reader(value)
    except InvalidInput:
        raise
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f"`{name}` cannot be {str(value)[:80]!r}. It takes {expected}.") from error


def _readers(zone: tzinfo) -> dict[str, tuple[Reader, str]]:
    moment = "a real date, such as 2027-03-01, or 2027-03-01T07:30"
    return {
        "at": (
            _set_of(lambda value: _moment(value, zone)),
            "a real date with a time, such as 2027-03-01T07:30 (a repeating rule uses `times`)",
        ),
        "every": (whole(1, 100_000), "a whole number from 1 to 100000"),
        "unit": (_unit, "second, minute, hour, day, week, month or year"),
        "times": (_set_of(_clock), "times on the 24-hour clock, such as 09:00 or 17:30"),
        "minutes": (_set_of(whole(0, 59)), "minutes past the hour, from 0 to 59"),
        "window": (_window, 'two times, such as ["09:00", "17:00"]'),
        "weekdays": (_weekdays, "names, not numbers: mon, tue, wed, thu, fri, sat, sun"),
        "nth_weekdays": (_set_of(_nth_weekday), "a position and a weekday, such as 1mon or -1fri"),
        "days": (_set_of(_position(31)), "days of the month from 1 to 31, or -1 for the last"),
        "dates": (
            _set_of(_yearly_span, most=MAX_SPANS),
            "a real month and day, such as 06-12, or a range: 06-15/09-15",
        ),
        "weeks": (_set_of(whole(1, 53)), "ISO week numbers from 1 to 53"),
        "months": (_set_of(_month), "months from 1 to 12, or their names"),
        "nth": (_set_of(_position(366)), "positions such as 1 for the first, or -1 for the last"),
        "within": (_unit, "week, month, quarter or year"),
        "shift": (whole(-366, 366), "a number of days from -366 to 366"),
        "start": (lambda value: _moment(value, zone, day_start), moment),
        "until": (lambda value: _moment(value, zone, day_end), moment),
        "exceptions": (
            _set_of(_exception, str, MAX_SPANS),
            "2027-12-24, 2027-12-24/2028-01-02, 12-25, -1fri or 15",
        ),
        "cron": (_cron, "five fields, such as 0 9 * * 1-5"),
    }


def whole(low: int, high: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        number = int(_text(value).removesuffix(".0"))
        if not low <= number <= high:
            raise ValueError(value)
        return number

    return read


def _text(value: Any) -> str:
    return str(value).strip().lower()


def _items(value: Any, most: int = MAX_ITEMS) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple) else str(value).split(",")
    if len(items) > most:
        raise InvalidInput(f"A list of {len(items)} values is too long for a rule. Give at most {most}.")
    return items


def _set_of(reader: Reader, order: Reader | None = None, most: int = MAX_ITEMS) -> Reader:
    return lambda value: tuple(sorted({reader(item) for item in _items(value, most)}, key=order))


def _position(limit: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if number := -1 if _text(value) == "last" else whole(-limit, limit)(value):
            return number
        raise ValueError(value)

    return read


def _unit(value: Any) -> Unit:
    return Unit(_text(value).replace("daily", "day").removesuffix("ly").removesuffix("s"))


def _clock(value: Any) -> time:
    """A bare hour below 13 could be either half of the day, so it is rejected."""
    found = re.fullmatch(r"(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?(?:([ap])\.?m\.?)?", _text(value))
    if not found:
        return time(["midnight", "noon"].index(_text(value)) * 12)
    hour = int(found[1])
    if found[4]:
        hour = whole(1, 12)(hour) % 12 + (12 if found[4] == "p" else 0)
    elif not found[2] and hour < 13:
        raise ValueError(value)
    return time(hour, int(found[2] or 0), int(found[3] or 0))


def _window(value: Any) -> tuple[time, time]:
    opens, closes = value.split("-") if isinstance(value, str) else _items(value)
    return _clock(opens), _clock("00:00" if closes == "24:00" else closes)


def _named(value: Any, names: tuple[str, ...]) -> int:
    [index] = [index for index, name in enumerate(names) if name.startswith(_text(value))]
    return index


def _weekdays(value: Any) -> tuple[int, ...]:
    days: set[int] = set()
    for item in _items(value):
        group = {"weekday": WORKING_DAYS, "weekend": WEEKEND}.get(_text(item).removesuffix("s"))
        days.update(group or [_named(item, WEEKDAYS)])
    return tuple(sorted(days))


def _month(value: Any) -> int:
    return _named(value, MONTHS) + 1 if _text(value).isalpha() else whole(1, 12)(value)


def _nth_weekday(value: Any) -> NthWeekday:
    nth, weekday = re.split(r"(?<=\d) ?(?=[a-z])", _text(value))
    return NthWeekday(_position(53)(nth), _named(weekday, WEEKDAYS))


def _span(value: Any) -> Span:
    ends = [_span_end(end) for end in _text(value).split("/", 1)]
    span = Span(ends[0], ends[-1])
    if len(span.first) != len(span.last) or (span.first > span.last and not span.yearly):
        raise ValueError(value)
    return span


def _span_end(text: str) -> tuple[int, ...]:
    if re.fullmatch(r"\d\d-\d\d", text):
        return date.fromisoformat(f"2000-{text}").timetuple()[1:3]
    return date.fromisoformat(text).timetuple()[:3]


def _yearly_span(value: Any) -> Span:
    if not (span := _span(value)).yearly:
        raise ValueError(value)
    return span


def _exception(value: Any) -> Excepted:
    text = _text(value)
    if text.lstrip("-").isdigit():
        return _position(31)(text)
    return _nth_weekday(text) if text[-1:].isalpha() else _span(text)


def _moment(value: Any, zone: tzinfo, edge: Callable[[date, tzinfo], datetime] | None = None) -> datetime:
    text = _text(value).upper()
    moment = datetime.fromisoformat(text)
    has_time = "T" in text or " " in text
    if moment.year not in YEARS or not (has_time or edge):
        raise ValueError(value)
    if edge and not has_time:
        return edge(moment.date(), zone)
    return moment.replace(tzinfo=moment.tzinfo or zone, microsecond=0).astimezone(UTC)


def _cron(value: Any) -> str:
    fields = _text(value).split()
    if len(fields) != 5 or len(str(value)) > 500:
        raise ValueError(value)
    return " ".join(fields)
