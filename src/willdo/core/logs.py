"""One JSON object a line, with the run that it belongs to and no secret."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from willdo.core.redaction import redact

current_run: ContextVar[str | None] = ContextVar("current_run", default=None)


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
