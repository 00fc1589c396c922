"""The Telegram bot: sending through it, polling it on one node at a time, and handling each update once."""

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from willdo.channels.outbox import OutboundMessage, RetryLater, SendResult
from willdo.channels.telegram.turns import MENU, Commands, chats_with_active_turns, reply, start_turn
from willdo.core.calls import Answer, QuestionKind
from willdo.core.config import Config
from willdo.core.errors import Conflict, InvalidInput, NotFound, WilldoError
from willdo.core.settings import TelegramSettings
from willdo.core.telemetry import explain
from willdo.core.values import JsonObject
from willdo.runs.service import Runs
from willdo.store import channels, deliveries, leases, pairings, people, questions, telegram_updates
from willdo.store.channels import Channel, ChannelKind, NewChannel
from willdo.store.database import Database, StoreDown, Tx
from willdo.store.questions import Question

if TYPE_CHECKING:
    from willdo.channels.telegram.api import TelegramApi

log = logging.getLogger(__name__)
_NOT_PAIRED = (
    "This bot is private. If it is yours, get a fresh code with `willdo channels pair` and send it here."
)
# A message may also begin with a path, such as /etc/hosts.
_COMMAND = re.compile(r"/\w+(@\w+)?(\s|$)")
LEASE = "telegram"
LONGEST_PAUSE_SECONDS = 60
_SETTINGS_SECONDS = 2
# Telegram shows the typing indicator for five seconds.
_TYPING_SECONDS = 4


@dataclass(frozen=True)
class ButtonPress:
    id: str
    data: str


@dataclass(frozen=True)
class Update:
    """A message or a press of a button, in a private chat."""

    id: str
    chat: int
    sender: str
    text: str = ""
    refers_to: int | None = None
    """The message that this one replies to, or that holds the button."""
    press: ButtonPress | None = None


class TelegramBot:
    """The bot that the settings name at present."""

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

    async def send(self, channel: Channel, message: OutboundMessage) -> SendResult:
        api = self.api()
        from willdo.channels.telegram.messages import telegram_messages

        parts = await asyncio.to_thread(telegram_messages, message)
        index = min(message.parts_sent, len(parts) - 1)
        return SendResult(await api.send(int(channel.address), parts[index]), more=index + 1 < len(parts))

    async def send_text(self, chat: int, text: str) -> None:
        from willdo.channels.telegram.messages import TelegramMessage

        await self.api().send(chat, TelegramMessage(text))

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


@dataclass(frozen=True)
class UpdateHandler:
    """Turns each update into a pairing, an answer to a question, a command or a chat turn."""

    service: Runs
    bot: TelegramBot
    commands: Commands

    async def handle(self, update: Update) -> None:
        """Raises only when the database is down, so that Telegram sends the update again."""
        if await self.service.db.read(telegram_updates.has, update.id):
            return
        channel = await self.service.db.read(channels.of_chat, update.chat)
        try:
            await self._route(update, channel)
        except StoreDown:
            raise
        except Exception as error:
            await self._reply(update, channel, explain(error))

    async def _route(self, update: Update, channel: Channel | None) -> None:
        text = update.text.strip()
        code = text.removeprefix("/start").strip()
        if (channel is None or code != text) and pairings.looks_like_code(code):
            await self._once(update, lambda tx: _pair(tx, update, code))
        elif channel is None:
            if text.startswith("/start"):
                await self._reply(update, None, _NOT_PAIRED)
        elif update.press:
            await self._on_button(update, channel, update.press)
        elif not text:
            await self._reply(update, channel, "I can read only text here.")
        elif _COMMAND.match(text):
            await self._once(update, lambda tx: reply(tx, channel, self.commands.run(tx, channel, text)))
        elif question := await self.service.db.read(_replied_to, channel, update.refers_to):
            await self._on_answer(update, channel, question)
        else:
            await self._once(update, lambda tx: start_turn(tx, channel, update.text))

    async def _on_button(self, update: Update, channel: Channel, press: ButtonPress) -> None:
        question_id, _, choice = press.data.partition(":")
        try:
            question = await self.service.db.read(questions.get, channel.owner, question_id)
            answer, response = _choice(question, choice)
            await self.service.answer(channel.owner, question.id, answer)
        except (Conflict, NotFound):
            response = "That has been answered already, or is no longer asked."
        await self._reply(update, channel, response)
        # Both requests are cosmetic, and Telegram refuses them for a press that waited through an outage.
        with suppress(WilldoError):
            await self.bot.api().acknowledge(press)
        with suppress(WilldoError):
            await self.bot.api().remove_buttons(update.chat, update.refers_to or 0)

    async def _on_answer(self, update: Update, channel: Channel, question: Question) -> None:
        if question.kind in (QuestionKind.APPROVAL, QuestionKind.UNKNOWN_OUTCOME) and not question.closed_at:
            raise InvalidInput("Words cannot decide this one. Use the buttons under it, or the page.")
        await self.service.answer(channel.owner, question.id, Answer(text=update.text))
        await self._reply(update, channel, "I passed that on.")

    async def _reply(self, update: Update, channel: Channel | None, text: str) -> None:
        """A reply to an unpaired chat skips the outbox, so that strangers cannot fill it."""
        if channel:
            await self._once(update, lambda tx: reply(tx, channel, text))
        else:
            with suppress(WilldoError):
                await self.bot.send_text(update.chat, text)

    async def _once(self, update: Update, act: Callable[[Tx], None]) -> None:
        """The update's id is stored in the same transaction as its effect."""
        await self.service.db.write(lambda tx: act(tx) if telegram_updates.add(tx, update.id) else None)


def _pair(tx: Tx, update: Update, code: str) -> None:
    if (owner := pairings.redeem(tx, code)) is None:
        raise InvalidInput(
            "That code is wrong, used or too old. Get a fresh one with `willdo channels pair`."
        )
    new = NewChannel(owner=owner, kind=ChannelKind.TELEGRAM, address=str(update.chat), label=update.sender)
    channel = channels.of_chat(tx, update.chat) or channels.add(tx, new)
    if channel.owner != owner:
        # Otherwise a pairing link from someone else could send this chat's messages to their threads.
        raise Conflict("This chat is paired with another person. Remove it from their channels first.")
    name = people.get(tx, owner).name
    reply(tx, channel, f"This chat is paired with willdo as {name}. Say what you want, or see /help.")


def _replied_to(tx: Tx, channel: Channel, message: int | None) -> Question | None:
    question_id = deliveries.question_behind(tx, channel, message) if message else None
    return questions.get(tx, channel.owner, question_id) if question_id else None


def _choice(question: Question, choice: str) -> tuple[Answer, str]:
    """The answer that a button stands for, and what to say back."""
    options = {str(index): option for index, option in enumerate(question.options)}
    if choice in options:
        return Answer(text=options[choice]), f"You chose: {options[choice]}"
    if choice not in ("yes", "no"):
        raise NotFound("There is no such button.")
    return Answer(approved=choice == "yes"), "Approved." if choice == "yes" else "Denied."


class TelegramPoller:
    """Polls for updates while this node holds the lease, and shows typing in chats with an active turn."""

    def __init__(self, db: Database, node: str, bot: TelegramBot, handler: UpdateHandler) -> None:
        self._db = db
        self._node = node
        self._bot = bot
        self._handler = handler
        self._status: JsonObject = {}
        self._failures = 0
        self._got_update = asyncio.Event()

    async def keep_listening(self) -> None:
        while True:
            if self._bot.settings.token:
                await run_with_lease(self._db, LEASE, self._node, self._until_settings_change)
            else:
                await asyncio.sleep(_SETTINGS_SECONDS)

    async def _until_settings_change(self) -> None:
        settings, self._status, self._failures = self._bot.settings, {}, 0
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
                await self._update_status(problem=explain(error))
                retry_after = error.seconds if isinstance(error, RetryLater) else None
                await asyncio.sleep(retry_after or min(2 ** (self._failures - 1), LONGEST_PAUSE_SECONDS))

    async def _poll(self) -> None:
        """An update is confirmed by the next request, and so only after it has been stored."""
        api, offset = self._bot.api(), None
        if "username" not in self._status:
            await self._update_status(username=await api.set_up(MENU), problem=None)
        while True:
            updates, offset = await api.updates(offset)
            self._failures = 0
            await self._update_status(problem=None)
            for update in updates:
                await self._handler.handle(update)
                self._got_update.set()

    async def _keep_typing(self) -> None:
        while True:
            self._got_update.clear()
            chats = await self._db.read(chats_with_active_turns)
            for chat in chats:
                with suppress(WilldoError):
                    await self._bot.api().show_typing(chat)
            with suppress(TimeoutError):
                async with asyncio.timeout(_TYPING_SECONDS if chats else None):
                    await self._got_update.wait()

    async def _update_status(self, **changes: str | None) -> None:
        if (status := self._status | changes) != self._status:
            if changes.get("problem"):
                log.warning("%s", changes["problem"])
            await self._db.write(leases.leave_note, LEASE, self._node, status)
            self._status = status


async def run_with_lease(
    db: Database,
    name: str,
    node: str,
    work: Callable[[], Coroutine[Any, Any, None]],
    term: timedelta = leases.TERM,
) -> None:
    """Wait for the lease, then do the work until it ends or the lease is lost.

    A node that froze goes on for a moment after it wakes, so the work must be safe to do twice.
    """
    pause = term.total_seconds() / 3
    while not await db.write(leases.take, name, node, term):
        await asyncio.sleep(pause)
    task = asyncio.create_task(work())
    try:
        while not (await asyncio.wait([task], timeout=pause))[0]:
            if not await db.write(leases.take, name, node, term):
                return
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        with suppress(StoreDown):
            await db.write(leases.release, name, node)
