from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from willdo.core.settings.section import Section


class RunSettings(Section):
    """How far a run may go, and how long it is kept."""

    calls_at_once: PositiveInt = 32
    """Calls of one run that may be in flight together."""
    jobs_at_once: PositiveInt = 16
    """Background runs that one node works on together. The rest are queued."""
    chat_rounds: PositiveInt = 10
    """Model calls that one chat turn may make."""
    job_rounds: PositiveInt = 20
    """Model calls that one job may make."""
    attempts: PositiveInt = 5
    """Restarts in a row that a run may meet without getting further, before it is failed."""
    stale_hours: PositiveInt = 24
    """A run recovered after this long asks before its next effect."""
    keep_days: PositiveInt = 90
    """Finished runs and read notices are deleted after this long. Threads stay."""


class BudgetSettings(Section):
    """What may be spent before willdo asks whether to go on. 0 turns a limit off."""

    run_tokens: NonNegativeInt = 300_000
    """Tokens for one run."""
    run_minutes: NonNegativeFloat = 60
    """Working time for one run. Time spent waiting for an answer does not count."""
    day_tokens: NonNegativeInt = 2_000_000
    """Tokens for one person's day."""
    day_cost: NonNegativeFloat = 5
    """Money for one person's day, in the currency of the model's prices."""
    include_chat: bool = False
    """Hold chat turns and plans that a person watches to these limits too."""
