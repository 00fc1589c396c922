"""When things happen: phrase -> rule -> fire times. Pure: no I/O, and the time is a parameter."""

from willdo.core.clock import find_zone
from willdo.when.export import to_rrule
from willdo.when.firing import fires, next_fire
from willdo.when.phrase.task import Kind, Target
from willdo.when.request import MAX_REQUEST, Reading, read_request
from willdo.when.rule import Rule
from willdo.when.sentence import describe
from willdo.when.validate import read_rule

__all__ = [
    "MAX_REQUEST",
    "Kind",
    "Reading",
    "Rule",
    "Target",
    "describe",
    "find_zone",
    "fires",
    "next_fire",
    "read_request",
    "read_rule",
    "to_rrule",
]
