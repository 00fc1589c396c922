from pydantic import Field

from willdo.core.settings.section import Section


class TelemetrySettings(Section):
    """Traces for your own collector. They are off by default, and take effect at the next start."""

    otlp_url: str | None = Field(default=None, pattern=r"^https?://")
    """An OTLP/HTTP address, such as `http://localhost:4318/v1/traces`. Needs the `otel` extra."""
