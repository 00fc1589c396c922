"""Measuring a value without writing it out, since one that shares its parts can be vast."""

from willdo.core.errors import TooLarge
from willdo.core.values import Json


def check_size(value: Json, limit: int, what: str) -> None:
    """Refuse a value whose JSON would surely be longer than `limit`. Stops as soon as it knows."""
    size, pending = 0, [value]
    while pending and size <= limit:
        item = pending.pop()
        if isinstance(item, dict):
            size += 2 + 4 * len(item)
            pending += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            size += 2 + 2 * len(item)
            pending += item
        elif isinstance(item, str):
            size += len(item)
    if size > limit:
        raise TooLarge(f"{what} is larger than {limit:,} characters. Make it smaller.")
