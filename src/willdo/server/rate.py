"""How fast each person may send requests."""

import time


class Rate:
    """A minute's allowance may be spent at once, and comes back evenly."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._repaid_at: dict[str, float] = {}

    def wait_for(self, person: str) -> float:
        """Counts a request and returns 0, or else returns the seconds until one would be let in."""
        if not self.per_minute:
            return 0
        now = time.monotonic()
        debt = max(self._repaid_at.get(person, now) - now, 0) + 60 / self.per_minute
        if debt > 60:
            return debt - 60
        self._repaid_at[person] = now + debt
        return 0
