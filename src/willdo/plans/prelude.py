"""What a plan's code finds in the sandbox. `interpreter.py` feeds it this file as text; nothing imports it.

`rewriter.py` turns a plan's field accesses, date arithmetic and calls into calls of these helpers. A plan
may reuse any plain name, such as `id` or `date`, so the helpers use only names that start with `_`.
"""

# The sandbox has no `datetime.UTC`.
# ruff: noqa: UP017

import datetime as _dates
import json
import math
import re
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:

    def _host(request: str) -> str: ...


__all__ = ["Counter", "Decimal", "date", "datetime", "defaultdict", "json", "math", "re", "time", "timedelta"]

true, false, null = True, False, None
UTC = timezone.utc
_json, _Decimal = json, Decimal
_dict, _float, _format, _id, _int, _isinstance = dict, float, format, id, int, isinstance
_iter, _len, _list, _repr, _sorted, _str, _type = iter, len, list, repr, sorted, str, type
_IsoWeek = namedtuple("_IsoWeek", "year week weekday")

_local = ""
_offsets: dict[str, dict[str, int]] = {}
"""UTC offsets by zone, and then by quarter of an hour."""
_gaps: dict[str, list[str]] = {}
"""By a row's fields, the fields that it lacks and that other rows of its list have."""
_pages: dict[int, Any] = {}
"""In a model's plan, by identity, the results that could be taken for a list: pages of rows, and texts."""


def _request(verb: str, value: Any) -> Any:
    reply = _json.loads(_host(_send([verb, value])))
    return _received(reply) if verb in ("call", "calls") else reply


def _send(value: Any) -> str:
    return _json.dumps(value, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    if _isinstance(value, (_dates.datetime, _dates.date, _dates.time)):
        return value.isoformat()
    if _isinstance(value, _Decimal):
        return _float(value)
    if _isinstance(value, (_dates.timedelta, Exception)):
        return _str(value)
    return _list(value)


def _shown(read: Any) -> str:
    """Returns a variable as JSON, or "" if it was never set or holds a function."""
    try:
        value = read()
    except NameError:
        return ""
    try:
        return _send(value)
    except (TypeError, ValueError):
        return _send(_repr(value)) if _isinstance(value, (_dict, _list, _float)) else ""


def _received(result: dict[str, Any]) -> Any:
    _gaps.update(result["gaps"])
    for place in result["pages"]:
        page = result["value"] if place is None else result["value"][place]
        _pages[_id(page)] = page
    return result["value"]


def _items(value: Any) -> Any:
    """A call for each letter of a text is never what was meant."""
    if value is None or _isinstance(value, _str):
        raise TypeError(f"a call for each item needs a list, and this is {_kind(value)}")
    return value


def _calls(rows: list[Any]) -> Any:
    """Makes the calls of a comprehension together. Each row is the loop's variables and then its call."""
    results = _request("calls", [row[-1] for row in rows])
    return [[*row[:-1], results.pop(0)] for row in rows]


def _field(row: Any, name: str, attribute: Any, required: bool) -> Any:
    if _isinstance(row, _dict):
        return _key(row, name, required)
    if row is None or _isinstance(row, (_list, _str)):
        raise AttributeError(f"there is no field {name!r} in {_kind(row)}")
    return attribute(row)


def _key(row: Any, name: str, required: bool) -> Any:
    if row is None or _isinstance(row, (_list, _str)):
        raise TypeError(f"there is no field {name!r} in {_kind(row)}")
    if _type(row) is not _dict or name in row:
        return row[name]
    fields = [_str(key) for key in row]
    gaps = _gaps.get("\n".join(_sorted(fields)), [])
    if name in gaps and not required:
        return None
    known = _request("fields", fields + [gap for gap in gaps if gap != name])
    raise KeyError(f"there is no field {name!r}. {known}")


def _not_an_object(value: Any, method: str) -> Any:
    """Python's own error would not say what the object does hold."""
    if _type(value) is _dict:
        raise TypeError(f"this result is an object, with no {method}(). {_request('fields', _list(value))}")
    return value


def _rows(value: Any) -> Any:
    """`len(found)` or `if found` would count the object's keys, and so be wrong with no error."""
    if _isinstance(value, _dict) and _id(value) in _pages:
        raise TypeError(f"this result is an object, not a list. {_request('fields', _list(value))}")
    return value


def _looped(value: Any) -> Any:
    """A loop over a tool's text would go through its letters, and so count them with no error."""
    if _isinstance(value, _str) and _id(value) in _pages:
        raise TypeError('this result is text, not a list. Have think("question", text) read it')
    return _rows(value)


def _kind(value: Any) -> str:
    if _isinstance(value, _list):
        return f"a list of {_len(value)}"
    if _isinstance(value, _dict):
        return "an object"
    return "None" if value is None else "text" if _isinstance(value, _str) else "a single value"


def _start(zone: str) -> Any:
    global _local
    _local = zone
    return _dates.datetime.now(ZoneInfo(zone))


def ZoneInfo(name: str) -> Any:
    """The sandbox has only fixed offsets. A zone is an offset under the zone's name, kept right by hand."""
    return _zone_at(name, _dates.datetime.now(_dates.timezone.utc), False)


def _zone_at(name: str, moment: Any, by_wall_clock: bool) -> Any:
    moment = moment if by_wall_clock else moment.astimezone(_dates.timezone.utc)
    moment = moment.replace(minute=moment.minute // 15 * 15, second=0, microsecond=0)
    text = (moment.replace(tzinfo=None) if by_wall_clock else moment).isoformat()
    offsets = _offsets.setdefault(name, {})
    if text not in offsets:
        offsets[text] = _request("offset", [name, text])
    return _dates.timezone(_dates.timedelta(seconds=offsets[text]), name)


def _zoned(value: Any, by_wall_clock: bool) -> Any:
    """Gives a datetime in a named zone the offset that the zone has at that time."""
    name = value.tzname() if _isinstance(value, _dates.datetime) else None
    if name is None or name not in _offsets:
        return value
    zone = _zone_at(name, value, by_wall_clock)
    return value.replace(tzinfo=zone) if by_wall_clock else value.astimezone(zone)


def _shifted(moment: Any, delta: Any) -> Any:
    """Days keep the time on the clock, and the rest is time that passes, as in a calendar."""
    if moment.tzinfo is not None and moment.tzname() not in _offsets and moment.tzname() != "UTC":
        local = moment.astimezone(_zone_at(_local, moment, False))
        moment = local if local.utcoffset() == moment.utcoffset() else moment
    days = _dates.timedelta(days=_int(delta.total_seconds() / 86_400))
    return _zoned((_zoned(moment + days, True) if days else moment) + (delta - days), False)


def _add(left: Any, right: Any) -> Any:
    if _isinstance(left, _dates.datetime) and _isinstance(right, _dates.timedelta):
        return _shifted(left, right)
    if _isinstance(right, _dates.datetime) and _isinstance(left, _dates.timedelta):
        return _shifted(right, left)
    return left + right


def _subtract(left: Any, right: Any) -> Any:
    if _isinstance(left, _dates.datetime) and _isinstance(right, _dates.timedelta):
        return _shifted(left, -right)
    left, right = _comparable(left, right, True)
    return left - right


def _in_place(left: Any, right: Any, adds: bool) -> Any:
    if _isinstance(left, (_dates.datetime, _dates.date)):
        return _add(left, right) if adds else _subtract(left, right)
    if adds:
        left += right
    else:
        left -= right
    return left


def _multiply(left: Any, right: Any) -> Any:
    if _isinstance(left, _float) and _isinstance(right, _dates.timedelta):
        left, right = right, left
    if _isinstance(left, _dates.timedelta) and _isinstance(right, _float):
        return _dates.timedelta(microseconds=_int(left.total_seconds() * 1e6 * right))
    return left * right


def _compare(left: Any, right: Any, test: Any, is_ordering: bool) -> Any:
    left, right = _comparable(left, right, is_ordering)
    return test(left, right)


def _comparable(left: Any, right: Any, must: bool) -> Any:
    """Tools give dates as text, and often with no zone. In Python `row.due == today` is silently false."""
    kinds = (_dates.datetime, _dates.date)
    if not (_isinstance(left, kinds) or _isinstance(right, kinds)):
        return left, right
    pair = [_parsed(one, must) if _isinstance(one, _str) else one for one in (left, right)]
    times = [one for one in pair if _isinstance(one, _dates.datetime)]
    if _len(times) == 2:
        return [
            one.replace(tzinfo=_zone_at(_local, one, True)) if one.tzinfo is None else one for one in pair
        ]
    return [_local_date(one) if _isinstance(one, _dates.datetime) else one for one in pair]


def _parsed(text: str, must: bool) -> Any:
    try:
        return (_dates.date if _len(text) == 10 else _dates.datetime).fromisoformat(text)
    except ValueError:
        if must:
            raise TypeError("a date is compared with text that is no ISO date. Parse it first") from None
        return text


def _local_date(moment: Any) -> Any:
    return (moment if moment.tzinfo is None else moment.astimezone(_zone_at(_local, moment, False))).date()


def _isocalendar(day: Any) -> Any:
    return _IsoWeek(_int(day.strftime("%G")), _int(day.strftime("%V")), day.isoweekday())
