"""The bot that the settings name just now, and delivery through it."""

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from willdo.channels.outbox import OutboundMessage, RetryLater, SendResult
from willdo.channels.telegram.messages import Post, Press, Styled, Update
from willdo.channels.telegram.turns import MENU, Commands, chats_with_active_turns, reply, start_turn
from willdo.core.calls import Answer, QuestionKind
from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput, NotFound, WilldoError, explain
from willdo.core.settings import TelegramSettings
from willdo.core.values import JsonObject
from willdo.runs.service import Runs
from willdo.store import channels, deliveries, leases, pairings, people, questions, telegram_updates
from willdo.store.channels import Channel, ChannelKind, NewChannel
from willdo.store.database import Database, StoreDown, Tx
from willdo.store.questions import Question

if TYPE_CHECKING:
    from willdo.channels.telegram.api import TelegramApi

log = logging.getLogger(__name__)


class TelegramBot:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._apis: dict[TelegramSettings, TelegramApi] = {}

    @property
    def settings(self) -> TelegramSettings:
        return self._config.settings.telegram

    def api(self) -> "TelegramApi":
        if (settings := self.settings) not in self._apis:
            self._apis[settings] = _connect(settings)
        return self._apis[settings]

    async def send(self, channel: Channel, letter: OutboundMessage) -> SendResult:
        from willdo.channels.telegram.messages import posts_for

        posts = posts_for(letter)
        place = min(letter.parts_sent, len(posts) - 1)
        return SendResult(
            await self.api().post(int(channel.address), posts[place]), more=place + 1 < len(posts)
        )

    async def aclose(self) -> None:
        for api in self._apis.values():
            await api.close()


def _connect(settings: TelegramSettings) -> "TelegramApi":
    if settings.token is None:
        raise RetryLater("There is no bot to send with. Set `telegram.token`.")
    try:
        from willdo.channels.telegram.api import TelegramApi
    except ModuleNotFoundError:
        raise RetryLater("Telegram needs its extra. Run `pip install 'willdo[telegram]'`.") from None
    return TelegramApi(settings.token.get_secret_value(), settings.api_url)


_NOT_PAIRED = (
    "This bot is private. If it is yours, get a fresh code with `willdo channels pair` and send it here."
)
# A message may also begin with a path, such as /etc/hosts.
_COMMAND = re.compile(r"/\w+(@\w+)?(\s|$)")


@dataclass(frozen=True)
class UpdateHandler:
    service: Runs
    bot: TelegramBot
    commands: Commands

    async def take(self, update: Update) -> None:
        """Raises only when the database is down, so that Telegram sends the update again."""
        if await self.service.db.read(telegram_updates.has, update.id):
            return
        channel = await self.service.db.read(channels.of_chat, update.chat)
        try:
            await self._route(update, channel)
        except StoreDown:
            raise
        except Exception as error:
            await self._say(update, channel, explain(error))

    async def _route(self, update: Update, channel: Channel | None) -> None:
        text = update.text.strip()
        code = text.removeprefix("/start").strip()
        if (channel is None or code != text) and pairings.looks_like_code(code):
            await self._once(update, lambda tx: _pair(tx, update, code))
        elif channel is None:
            if text.startswith("/start"):
                await self._say(update, None, _NOT_PAIRED)
        elif update.press:
            await self._pressed(update, channel, update.press)
        elif not text:
            await self._say(update, channel, "I can read only text here.")
        elif _COMMAND.match(text):
            await self._once(update, lambda tx: reply(tx, channel, self.commands.run(tx, channel, text)))
        elif question := await self.service.db.read(_replied_to, channel, update.about):
            await self._replied(update, channel, question)
        else:
            await self._once(update, lambda tx: start_turn(tx, channel, update.text))

    async def _pressed(self, update: Update, channel: Channel, press: Press) -> None:
        question_id, _, choice = press.data.partition(":")
        try:
            question = await self.service.db.read(questions.get, channel.owner, question_id)
            answer, said = _choice(question, choice)
            await self.service.answer(channel.owner, question.id, answer)
        except (Conflict, NotFound):
            said = "That has been answered already, or is no longer asked."
        await self._say(update, channel, said)
        # Both are cosmetic, and Telegram refuses them for a press that waited through an outage.
        with suppress(WilldoError):
            await self.bot.api().acknowledge(press)
        with suppress(WilldoError):
            await self.bot.api().remove_buttons(update.chat, update.about or 0)

    async def _replied(self, update: Update, channel: Channel, question: Question) -> None:
        if question.kind in (QuestionKind.APPROVAL, QuestionKind.UNKNOWN_OUTCOME) and not question.closed_at:
            raise InvalidInput("Words cannot decide this one. Use the buttons under it, or the page.")
        await self.service.answer(channel.owner, question.id, Answer(text=update.text))
        await self._say(update, channel, "I passed that on.")

    async def _say(self, update: Update, channel: Channel | None, text: str) -> None:
        """A stranger is told at once or not at all, so that nobody unknown can fill the outbox."""
        if channel:
            await self._once(update, lambda tx: reply(tx, channel, text))
        else:
            with suppress(WilldoError):
                await self.bot.api().post(update.chat, Post(Styled(text)))

    async def _once(self, update: Update, act: Callable[[Tx], None]) -> None:
        """The update's id commits with what it does."""
        await self.service.db.write(lambda tx: act(tx) if telegram_updates.add(tx, update.id) else None)


def _pair(tx: Tx, update: Update, code: str) -> None:
    if (owner := pairings.redeem(tx, code)) is None:
        raise InvalidInput(
            "That code is wrong, used or too old. Get a fresh one with `willdo channels pair`."
        )
    new = NewChannel(owner=owner, kind=ChannelKind.TELEGRAM, address=str(update.chat), label=update.sender)
    channel = channels.of_chat(tx, update.chat) or channels.add(tx, new)
    if channel.owner != owner:
        # Or a link from someone else could turn what is said here into their threads.
        raise Conflict("This chat is paired with another person. Remove it from their channels first.")
    name = people.get(tx, owner).name
    reply(tx, channel, f"This chat is paired with willdo as {name}. Say what you want, or see /help.")


def _replied_to(tx: Tx, channel: Channel, message: int | None) -> Question | None:
    question_id = deliveries.question_behind(tx, channel, message) if message else None
    return questions.get(tx, channel.owner, question_id) if question_id else None


def _choice(question: Question, choice: str) -> tuple[Answer, str]:
    """The answer that a button stands for, and what to say back."""
    options = {str(place): option for place, option in enumerate(question.options)}
    if choice in options:
        return Answer(text=options[choice]), f"You chose: {options[choice]}"
    if choice not in ("yes", "no"):
        raise NotFound("There is no such button.")
    return Answer(approved=choice == "yes"), "Approved." if choice == "yes" else "Denied."


LEASE = "telegram"
LONGEST_PAUSE_SECONDS = 60
_SETTINGS_SECONDS = 2
# Telegram shows it for five.
_TYPING_SECONDS = 4


class TelegramPoller:
    def __init__(self, db: Database, node: str, bot: TelegramBot, intake: UpdateHandler) -> None:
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
                await run_with_lease(self._db, LEASE, self._node, self._until_settings_change)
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
                asked = error.seconds if isinstance(error, RetryLater) else None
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
            chats = await self._db.read(chats_with_active_turns)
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


async def run_with_lease(
    db: Database,
    name: str,
    node: str,
    work: Callable[[], Coroutine[Any, Any, None]],
    term: timedelta = leases.TERM,
) -> None:
    """Wait for the lease, then do the work until it ends or the lease is lost.

    A node that froze goes on for a moment after it wakes, so the work must be harmless done twice.
    """
    pause = term.total_seconds() / 3
    while not await db.write(leases.take, name, node, term):
        await asyncio.sleep(pause)
    working = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([working], timeout=pause))[0]:
            if not await db.write(leases.take, name, node, term):
                return
        working.result()
    finally:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        with suppress(StoreDown):
            await db.write(leases.release, name, node)
