"""Polls Telegram, on one node at a time, and shows typing in the chats whose turn is at work."""

import asyncio
import logging
from contextlib import suppress

from willdo.channels.holding import while_holding
from willdo.channels.letters import TryLater
from willdo.channels.telegram.bot import Bot
from willdo.channels.telegram.commands import MENU
from willdo.channels.telegram.intake import Intake
from willdo.channels.telegram.turns import chats_at_work
from willdo.core.errors import WilldoError
from willdo.core.faults import explain
from willdo.core.values import JsonObject
from willdo.store import leases
from willdo.store.database import Database

log = logging.getLogger(__name__)

LEASE = "telegram"
LONGEST_PAUSE_SECONDS = 60
_SETTINGS_SECONDS = 2
# Telegram shows it for five.
_TYPING_SECONDS = 4


class Listener:
    def __init__(self, db: Database, node: str, bot: Bot, intake: Intake) -> None:
        self._db = db
        self._node = node
        self._bot = bot
        self._intake = intake
        self._note: JsonObject = {}
        self._failures = 0
        self._heard = asyncio.Event()

    async def keep_listening(self) -> None:
        while True:
            if self._bot.settings.token:
                await while_holding(self._db, LEASE, self._node, self._until_settings_change)
            else:
                await asyncio.sleep(_SETTINGS_SECONDS)

    async def _until_settings_change(self) -> None:
        settings, self._note, self._failures = self._bot.settings, {}, 0
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(work) for work in (self._keep_polling(), self._keep_typing())]
            while self._bot.settings == settings:
                await asyncio.sleep(_SETTINGS_SECONDS)
            for task in tasks:
                task.cancel()

    async def _keep_polling(self) -> None:
        while True:
            try:
                await self._poll()
            except WilldoError as error:
                self._failures += 1
                await self._tell(problem=explain(error))
                asked = error.seconds if isinstance(error, TryLater) else None
                await asyncio.sleep(asked or min(2 ** (self._failures - 1), LONGEST_PAUSE_SECONDS))

    async def _poll(self) -> None:
        """An update is confirmed by the next request, and so only after it has been stored."""
        api, offset = self._bot.api(), None
        if "username" not in self._note:
            await self._tell(username=await api.introduce(MENU), problem=None)
        while True:
            updates, offset = await api.updates(offset)
            self._failures = 0
            await self._tell(problem=None)
            for update in updates:
                await self._intake.take(update)
                self._heard.set()

    async def _keep_typing(self) -> None:
        while True:
            self._heard.clear()
            chats = await self._db.read(chats_at_work)
            for chat in chats:
                with suppress(WilldoError):
                    await self._bot.api().show_typing(chat)
            with suppress(TimeoutError):
                async with asyncio.timeout(_TYPING_SECONDS if chats else None):
                    await self._heard.wait()

    async def _tell(self, **news: str | None) -> None:
        if (note := self._note | news) != self._note:
            if news.get("problem"):
                log.warning("%s", news["problem"])
            await self._db.write(leases.leave_note, LEASE, self._node, note)
            self._note = note
