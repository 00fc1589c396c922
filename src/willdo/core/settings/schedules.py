from pydantic import Field, PositiveInt

from willdo.core.settings.section import Section


class ScheduleSettings(Section):
    """What happens to firings that are late or fail, and how long they are remembered."""

    grace_minutes: float = Field(default=10, gt=0, le=1_000_000)
    """A firing this late still runs as usual. A later one is a catch-up, or is missed."""
    failures_to_pause: PositiveInt = 3
    """Failed firings in a row after which a schedule is paused."""
    keep_days: int = Field(default=90, ge=1, le=36_500)
    """Firings and finished schedules are deleted after this long. Reports stay."""
