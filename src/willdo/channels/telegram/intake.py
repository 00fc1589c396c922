"""What becomes of each update: a pairing, an answer, a command or a turn. Each is taken in once."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from willdo.channels.telegram.bot import Bot
from willdo.channels.telegram.commands import Commands
from willdo.channels.telegram.styled import Styled
from willdo.channels.telegram.turns import reply, start_turn
from willdo.channels.telegram.wire import Post, Press, Update
from willdo.core.calls import Answer, QuestionKind
from willdo.core.errors import Conflict, InvalidInput, NotFound, WilldoError
from willdo.core.faults import explain
from willdo.runs.service import Runs
from willdo.store import channels, deliveries, pairings, people, questions, telegram_updates
from willdo.store.channels import Channel, ChannelKind, NewChannel
from willdo.store.database import StoreDown, Tx
from willdo.store.questions import Question

_NOT_PAIRED = (
    "This bot is private. If it is yours, get a fresh code with `willdo channels pair` and send it here."
)
# A message may also begin with a path, such as /etc/hosts.
_COMMAND = re.compile(r"/\w+(@\w+)?(\s|$)")


@dataclass(frozen=True)
class Intake:
    service: Runs
    bot: Bot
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
            await self._once(update, lambda tx: start_turn(tx, self.service, channel, update.text))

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
