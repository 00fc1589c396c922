"""Notices by mail."""

from dataclasses import dataclass

from willdo.channels.letters import Letter, Sent
from willdo.channels.mail.account import sending_server
from willdo.channels.mail.compose import compose, one_party
from willdo.core.clock import Clock
from willdo.core.config import Config
from willdo.store.channels import Channel, ChannelKind, NewChannel


@dataclass(frozen=True)
class MailChannels:
    config: Config
    clock: Clock

    async def admit(self, owner: str, written: str) -> NewChannel:
        sending_server(self.config.settings.mail, owner)
        address = one_party(written).address
        return NewChannel(owner=owner, kind=ChannelKind.MAIL, address=address.lower(), label=address)

    async def send(self, channel: Channel, letter: Letter) -> Sent:
        from willdo.channels.mail import smtp

        settings = self.config.settings.mail
        server, subject = sending_server(settings, channel.owner), f"[willdo] {letter.title}"
        # The label keeps the address's letter case, which only the receiving server may ignore.
        sender, to, body = settings.address or "", channel.label, letter.one_way_text
        mail = compose(sender, to, subject, body, date=self.clock(), key=letter.id, automatic=True)
        await smtp.send(server, mail)
        return Sent()
