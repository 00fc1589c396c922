from pydantic import PositiveFloat, PositiveInt

from willdo.core.settings.section import Section


class SkillSettings(Section):
    """What a skill's code may use in its sandbox."""

    seconds: PositiveFloat = 10
    """Seconds that it may compute in one call. Waiting for tools does not count."""
    minutes: PositiveFloat = 15
    """Minutes after which one call may start no more tools. Waiting for an answer resets it."""
    megabytes: PositiveInt = 128
    """Memory for one call."""
    at_once: PositiveInt = 8
    """Sandboxes that one node runs together. Read at start."""
