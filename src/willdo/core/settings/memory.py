from pydantic import NonNegativeInt

from willdo.core.settings.section import Section


class MemorySettings(Section):
    """Lasting facts about a person."""

    prompt_tokens: NonNegativeInt = 200
    """Tokens of relevant memories that may join a turn or a job. 0 leaves them to `memory.search`."""
