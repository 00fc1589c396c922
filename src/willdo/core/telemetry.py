"""Logs, as one JSON object a line with no secret in it, and the hook for metrics and traces."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TypeAlias

from willdo.core.calls import Waiting
from willdo.core.errors import WilldoError, error_class
from willdo.core.redaction import redact
from willdo.core.values import JsonObject, new_id, well_formed

log = logging.getLogger(__name__)

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


def explain(error: BaseException, error_id: str | None = None) -> str:
    """A bug's details go to the log alone, under an id that the person is given."""
    if isinstance(error, WilldoError):
        return str(redact(well_formed(str(error))))
    error_id = error_id or new_id()
    log.error("errorId %s", error_id, exc_info=error)
    return f"Something went wrong inside willdo. `willdo logs` has the cause under errorId {error_id}."


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "run_id": current_run.get(),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps(redact({key: value for key, value in entry.items() if value}))


class Deduplicated(logging.Filter):
    """An outage makes the same error many times a second. It is logged whole once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0
        self._seen: set[tuple[object, ...]] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._seen = minute, set()
        message, error = record.getMessage(), record.exc_info and record.exc_info[1]
        # A line with an errorId of its own is kept, since someone may look it up. Only its traceback goes.
        is_new, is_new_error = (message,) not in self._seen, (repr(error), None) not in self._seen
        self._seen |= {(message,), (repr(error), None)}
        if error and not is_new_error:
            record.msg, record.args, record.exc_info = f"{message} ({error!r}, as above)", None, None
        return is_new or bool(error and is_new_error)


def log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    handler.addFilter(Deduplicated())
    # Libraries log addresses at INFO, and an address may hold a key.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("willdo").setLevel(logging.INFO)
    # DBOS would add a plain handler of its own, which redacts nothing.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False


OPERATION = "gen_ai.operation.name"
ERROR = "error.type"

Observer: TypeAlias = Callable[[JsonObject], AbstractContextManager[None]]
"""Entered around an operation. Its attributes are complete when it is left, and hold no content."""


class Observers(list[Observer]):
    @contextmanager
    def during(self, operation: str, attributes: JsonObject) -> Iterator[JsonObject]:
        attributes[OPERATION] = operation
        with ExitStack() as exits:
            for observer in self:
                exits.enter_context(observer(attributes))
            try:
                yield attributes
            except Waiting:
                raise
            except BaseException as error:
                attributes[ERROR] = error_class(error)
                raise
