from pydantic import Field, PositiveFloat

from willdo.core.settings.section import Section


class ToolSettings(Section):
    """Policy and effects, by patterns over tool names such as `git.*`."""

    allow: tuple[str, ...] = ()
    """Tools that run without asking."""
    ask: tuple[str, ...] = ()
    """Tools that need approval for each call."""
    deny: tuple[str, ...] = ()
    """Tools that never run."""
    read_only: tuple[str, ...] = ()
    """Tools that change nothing, whatever their server says. They run without asking."""
    idempotent: tuple[str, ...] = ()
    """Tools that are safe to call twice, whatever their server says."""
    unsafe: tuple[str, ...] = ()
    """Tools that are never called again on a guess, whatever their server says."""
    job_only: tuple[str, ...] = ()
    """Tools that become a background job when they are called from chat."""
    users: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Who may use an MCP server beside the owner, as in `{ git = ["ann"], time = ["*"] }`."""
    timeout: PositiveFloat = 120
    """Seconds that a call may take."""
    connect_timeout: PositiveFloat = 60
    """Seconds that a call waits for an MCP server that is still connecting."""
