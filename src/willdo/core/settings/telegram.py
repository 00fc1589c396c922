import re

from pydantic import field_validator

from willdo.core.settings.section import Secret, Section


class TelegramSettings(Section):
    """The bot that people pair their chats with."""

    token: Secret | None = None
    """From @BotFather. Telegram is off without one."""
    api_url: str = "https://api.telegram.org"
    """Where the Bot API is, for those who run their own server of it."""

    @field_validator("token", mode="before")
    @classmethod
    def _as_given_out(cls, token: object) -> object:
        if not isinstance(token, str):
            return token
        if token.strip() and not re.fullmatch(r"\d+:[\w-]+", token.strip(), re.ASCII):
            raise ValueError("A bot's token is digits, a colon and letters. Copy it whole from @BotFather")
        return token.strip() or None
