"""The bot that the settings name just now, and delivery through it."""

from typing import TYPE_CHECKING

from willdo.channels.letters import Letter, Sent, TryLater
from willdo.core.config import Config
from willdo.core.settings.telegram import TelegramSettings
from willdo.store.channels import Channel

if TYPE_CHECKING:
    from willdo.channels.telegram.api import Api


class Bot:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._apis: dict[TelegramSettings, Api] = {}

    @property
    def settings(self) -> TelegramSettings:
        return self._config.settings.telegram

    def api(self) -> "Api":
        if (settings := self.settings) not in self._apis:
            self._apis[settings] = _connect(settings)
        return self._apis[settings]

    async def send(self, channel: Channel, letter: Letter) -> Sent:
        from willdo.channels.telegram.posts import posts_for

        posts = posts_for(letter)
        place = min(letter.parts_sent, len(posts) - 1)
        return Sent(await self.api().post(int(channel.address), posts[place]), more=place + 1 < len(posts))

    async def aclose(self) -> None:
        for api in self._apis.values():
            await api.close()


def _connect(settings: TelegramSettings) -> "Api":
    if settings.token is None:
        raise TryLater("There is no bot to send with. Set `telegram.token`.")
    try:
        from willdo.channels.telegram.api import Api
    except ModuleNotFoundError:
        raise TryLater("Telegram needs its extra. Run `pip install 'willdo[telegram]'`.") from None
    return Api(settings.token.get_secret_value(), settings.api_url)
