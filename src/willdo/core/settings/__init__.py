"""Everything that `config.toml` can say, one table a file."""

from zoneinfo import ZoneInfo

from pydantic import field_validator

from willdo.core.settings.mail import MailSettings
from willdo.core.settings.memory import MemorySettings
from willdo.core.settings.models import ModelSettings
from willdo.core.settings.runs import BudgetSettings, RunSettings
from willdo.core.settings.schedules import ScheduleSettings
from willdo.core.settings.section import Secret, Section
from willdo.core.settings.server import ServerSettings
from willdo.core.settings.skills import SkillSettings
from willdo.core.settings.telegram import TelegramSettings
from willdo.core.settings.telemetry import TelemetrySettings
from willdo.core.settings.tools import ToolSettings
from willdo.core.settings.web import WebSettings
from willdo.core.zones import find_zone

ENVIRONMENT = {
    "WILLDO_TZ": "timezone",
    "WILLDO_DATABASE_URL": "database_url",
    "WILLDO_DESKTOP_NOTIFICATIONS": "desktop_notifications",
    "WILLDO_PUBLIC_URL": "server.public_url",
    "OPENAI_BASE_URL": "model.base_url",
    "OPENAI_API_KEY": "model.api_key",
    "WILLDO_MODEL": "model.name",
    "WILLDO_DEEP_BASE_URL": "deep_model.base_url",
    "WILLDO_DEEP_API_KEY": "deep_model.api_key",
    "WILLDO_DEEP_MODEL": "deep_model.name",
}


class Settings(Section):
    timezone: str | None = None
    """An IANA zone, such as `Europe/Berlin`. The machine's when not set."""
    database_url: Secret | None = None
    """`postgresql://...` for several nodes. SQLite in the home when not set."""
    desktop_notifications: bool = True
    """Raise the owner's notices on this machine's desktop while they have no channel."""

    model: ModelSettings = ModelSettings()
    deep_model: ModelSettings = ModelSettings()
    tools: ToolSettings = ToolSettings()
    runs: RunSettings = RunSettings()
    budget: BudgetSettings = BudgetSettings()
    server: ServerSettings = ServerSettings()
    schedules: ScheduleSettings = ScheduleSettings()
    skills: SkillSettings = SkillSettings()
    memory: MemorySettings = MemorySettings()
    web: WebSettings = WebSettings()
    mail: MailSettings = MailSettings()
    telegram: TelegramSettings = TelegramSettings()
    telemetry: TelemetrySettings = TelemetrySettings()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        return name and find_zone(name).key

    @property
    def zone(self) -> ZoneInfo:
        return find_zone(self.timezone)
