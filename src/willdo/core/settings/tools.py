from pydantic import PositiveFloat

from willdo.core.settings.section import Section


class ToolSettings(Section):
    """Policy and effects, by patterns over tool names such as `git.*`."""

    allow: tuple[str, ...] = ()
    """Tools that run without asking."""
    ask: tuple[str, ...] = ()
    """Tools that need approval for each call."""
    deny: tuple[str, ...] = ()
    """Tools that never run."""
    timeout: PositiveFloat = 120
    """Seconds that a call may take."""
