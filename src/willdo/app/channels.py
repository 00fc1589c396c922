"""Mail, Telegram and the delivery of notices."""

import os
import sys
from collections.abc import Sequence
from contextlib import aclosing

from willdo.app.parts import App
from willdo.channels.desktop import Desktop
from willdo.channels.mail.mailbox import EMAIL, MailChannels, MailReadingTools, send_tool
from willdo.channels.outbox import ChannelWorker, Outbox, Sender
from willdo.channels.telegram.bot import LEASE, TelegramBot, TelegramPoller, UpdateHandler
from willdo.channels.telegram.turns import Commands, send_turn_reply
from willdo.channels.webhook import Webhooks
from willdo.server.routes import channels, telegram
from willdo.store.channels import ChannelKind, NewChannel


def wire(app: App) -> None:
    app.jobs.task_types[EMAIL.name] = EMAIL
    app.catalogue.register(send_tool(app.config))
    app.catalogue.add_source(MailReadingTools(app.config))

    mail, webhooks = MailChannels(app.config, app.db.clock), Webhooks(app.db, app.config)
    _deliver(app, {ChannelKind.MAIL: mail, ChannelKind.WEBHOOK: webhooks, ChannelKind.TELEGRAM: _bot(app)})

    async def admit(owner: str, kind: ChannelKind, address: str) -> NewChannel:
        return await (mail if kind is ChannelKind.MAIL else webhooks).admit(owner, address)

    app.routers += [channels.routes(app.db, admit), telegram.routes(app.db, app.config, LEASE)]


def _deliver(app: App, senders: dict[ChannelKind, Sender]) -> None:
    desktop, rounds = Desktop(os.environ, sys.platform), ChannelWorker(app.db, senders, app.address)

    def on_no_channel(texts: Sequence[str]) -> None:
        if app.config.settings.desktop_notifications:
            desktop.tell(texts)

    app.loops.append(lambda: Outbox(app.db, app.runs.driver.node, rounds, on_no_channel).keep_delivering())
    app.loops.append(desktop.keep_showing)


def _bot(app: App) -> TelegramBot:
    bot = TelegramBot(app.config)
    intake = UpdateHandler(app.runs, bot, Commands(app.runs, app.config))
    app.turns.couriers.append(send_turn_reply)
    app.services.append(lambda: aclosing(bot))
    app.loops.append(lambda: TelegramPoller(app.db, app.runs.driver.node, bot, intake).keep_listening())
    return bot
