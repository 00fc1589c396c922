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


def log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    # Libraries log addresses at INFO, and an address may hold a key.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("willdo").setLevel(logging.INFO)
    # DBOS would add a plain handler of its own, which redacts nothing.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False
