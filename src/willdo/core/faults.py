"""Turns any exception into words that are safe to show."""

import logging

from willdo.core.errors import WilldoError
from willdo.core.redaction import redact
from willdo.core.values import new_id, well_formed

log = logging.getLogger(__name__)


def explain(error: BaseException, error_id: str | None = None) -> str:
    """A bug's details go to the log alone, under an id that the person is given."""
    if isinstance(error, WilldoError):
        return str(redact(well_formed(str(error))))
    error_id = error_id or new_id()
    log.error("errorId %s", error_id, exc_info=error)
    return f"Something went wrong inside willdo. `willdo logs` has the cause under errorId {error_id}."
