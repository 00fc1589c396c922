"""Results that report a failure in their own fields, although the tool raised no error.

A read's result is a record of how things are, so it is a failure only when it holds nothing but the report of
one. A write's result is about the write, so it is a failure whenever it says so.
"""

import re

from willdo.core.values import Json, JsonObject, as_text
from willdo.tools.results import parsed

# Field names are compared in lower case, without underscores and hyphens.
_SUCCESS_FLAGS = ("success", "succeeded", "successful", "issuccess")
_ERROR_FLAGS = ("error", "iserror", "haserror", "failed")
_STATUS_FIELDS = ("status", "state", "result", "outcome")
_CODE_FIELDS = ("status", "statuscode", "httpstatus")
_CAUSE_FIELDS = (
    *("error", "errors", "errormessage", "errordescription", "failuremessage", "failurereason"),
    *("message", "msg", "reason", "detail", "details"),
)
_REPORT_FIELDS = frozenset(
    {*_SUCCESS_FLAGS, *_ERROR_FLAGS, *_CODE_FIELDS, *_CAUSE_FIELDS}
    | {"ok", "code", "errorcode", "errortype", "type", "hint", "traceback"}
)
_FAILED_STATUSES = frozenset(
    {"error", "fail", "failed", "failure", "declined", "rejected", "denied", "refused"}
)
_ERROR_TEXT = re.compile(r"\W*(?:(?:error|failed|failure)\s*[:!]|error \w+ing\b|failed to )", re.IGNORECASE)


def reported_error(result: Json) -> str | None:
    """The cause in a result that says only that the call failed, such as `{"error": "no such asset"}`."""
    result = _unwrapped(result)
    if not isinstance(result, dict):
        return None
    fields = _by_plain_name(result)
    is_flagged = _says_no_success(fields) or fields.get("iserror") is True
    has_error = _has_error(fields) or (_status_words(fields) == ["error"] and bool(_causes(fields)))
    # Beside a flag, an empty list or a zero only stands in for the data that there would have been.
    allows_empty = is_flagged or fields.get("ok") is False
    has_data = any(
        value if allows_empty else value is not None
        for name, value in fields.items()
        if name not in _REPORT_FIELDS
    )
    return _cause(result) if (is_flagged or has_error) and not has_data else None


def reported_write_error(result: Json, args: JsonObject) -> str | None:
    """The cause in a result which says that a write was not made, whatever else the result holds."""
    result = _unwrapped(result)
    if isinstance(result, str):
        return result if _ERROR_TEXT.match(result) and result not in args.values() else None
    if not isinstance(result, dict):
        return None
    # A write that sets a task's status to "failed" gives that status back, and has worked.
    written = _values_in(args)
    fields = {
        name: value
        for name, value in _by_plain_name(result).items()
        if not (isinstance(value, str) and value.casefold() in written)
        and (name, value) not in _by_plain_name(args).items()
    }
    if any(fields.get(name) is True for name in (*_SUCCESS_FLAGS, "ok")) and not _has_failed_status(fields):
        return None
    is_flagged = (
        _says_no_success(fields)
        or fields.get("ok") is False
        or any(fields.get(name) is True for name in _ERROR_FLAGS)
        or any(type(fields.get(name)) is int and 400 <= fields[name] < 600 for name in _CODE_FIELDS)
    )
    has_errors = isinstance(fields.get("errors"), list | dict) and bool(fields["errors"])
    # The status of a record that the call named by its id is that record's, unless a cause comes with it.
    is_named_record = "id" in result and as_text(result["id"]).casefold() in written and not _causes(fields)
    if is_flagged or has_errors or _has_error(fields) or (_has_failed_status(fields) and not is_named_record):
        return _cause(result)
    return None


def _unwrapped(result: Json) -> Json:
    """Python's MCP SDK sends whatever is not an object as `{"result": ...}`."""
    if not (isinstance(result, dict) and list(result) == ["result"]):
        return result
    inner = result["result"]
    if isinstance(inner, str) and inner.casefold() in _FAILED_STATUSES:
        return result
    return parsed(inner) if isinstance(inner, str) else inner


def _by_plain_name(record: JsonObject) -> JsonObject:
    return {re.sub("[_-]", "", name.lower()): value for name, value in record.items()}


def _values_in(value: Json) -> set[str]:
    if isinstance(value, dict | list):
        return set().union(*map(_values_in, value.values() if isinstance(value, dict) else value))
    return {as_text(value).casefold()}


def _says_no_success(fields: JsonObject) -> bool:
    return any(fields.get(name) in (False, "false") for name in _SUCCESS_FLAGS)


def _has_error(fields: JsonObject) -> bool:
    error = fields.get("error")
    return error is True or (isinstance(error, str | dict) and bool(error))


def _status_words(fields: JsonObject) -> list[str]:
    return [word.casefold() for name in _STATUS_FIELDS if isinstance(word := fields.get(name), str)]


def _has_failed_status(fields: JsonObject) -> bool:
    return not _FAILED_STATUSES.isdisjoint(_status_words(fields))


def _causes(fields: JsonObject) -> list[Json]:
    return [fields[name] for name in _CAUSE_FIELDS if fields.get(name) and fields[name] is not True]


def _cause(result: JsonObject) -> str:
    """The one sentence where there is nothing else to tell, and otherwise the whole result."""
    fields = _by_plain_name(result)
    rest = [
        value
        for name, value in fields.items()
        if not (isinstance(value, bool) and name in _REPORT_FIELDS)
        and not (name in _STATUS_FIELDS and as_text(value).casefold() in _FAILED_STATUSES)
    ]
    return (
        rest[0]
        if rest == _causes(fields) and len(rest) == 1 and isinstance(rest[0], str)
        else as_text(result)
    )
