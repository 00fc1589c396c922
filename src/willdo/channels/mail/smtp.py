"""Hands one mail to the server, and knows whether a failure came before it could have gone."""

import asyncio
from contextlib import suppress

import aiosmtplib

from willdo.channels.mail.compose import Mail
from willdo.channels.mail.mailbox import MailServer
from willdo.core.clock import awake_timeout
from willdo.core.errors import OutcomeUnknown, ToolError, Unavailable, WilldoError

_STEP_SECONDS = 60
# A server may scan a mail for minutes before it answers, and giving up leaves the outcome unknown.
_TAKING_SECONDS = 200
_GOODBYE_SECONDS = 2
_FAULTS = (aiosmtplib.SMTPException, OSError, ValueError)


async def send(server: MailServer, mail: Mail) -> None:
    """Only after `OutcomeUnknown` may someone have got it. `Unavailable` is worth another try."""
    client = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=server.security == "tls",
        start_tls=server.security == "starttls",
        tls_context=await asyncio.to_thread(server.trust),
        timeout=_STEP_SECONDS,
    )
    try:
        await _address(client, server, mail)
        await _hand_over(client, server, mail)
    except WilldoError:
        await _say_goodbye(client)
        raise
    else:
        await _say_goodbye(client)
    finally:
        client.close()


async def _address(client: aiosmtplib.SMTP, server: MailServer, mail: Mail) -> None:
    """One refused recipient stops the mail for all, since less than was approved is not what was approved."""
    try:
        async with awake_timeout(_STEP_SECONDS):
            await client.connect()
            if server.password:
                await client.login(server.username, server.password)
            await client.mail(mail.sender)
            for recipient in mail.recipients:
                await client.rcpt(recipient)
    except aiosmtplib.SMTPAuthenticationError as error:
        fix = "Check `mail.username` and `mail.password`."
        raise Unavailable(
            f"{server} refused the sign-in ({error.code}), so nothing was sent. {fix}"
        ) from None
    except aiosmtplib.SMTPRecipientRefused as error:
        raise _refusal(server, error.recipient, error) from None
    except aiosmtplib.SMTPSenderRefused as error:
        raise _refusal(server, f"the sender {error.sender}", error) from None
    except _FAULTS as error:
        raise Unavailable(
            f"{server} could not be used ({str(error) or 'it did not answer'}), so nothing was sent. "
            "Check `mail.smtp_host`, `mail.smtp_port` and `mail.smtp_security`."
        ) from None


async def _hand_over(client: aiosmtplib.SMTP, server: MailServer, mail: Mail) -> None:
    try:
        async with awake_timeout(_TAKING_SECONDS):
            await client.data(mail.content, timeout=None)
    except _FAULTS as error:
        if isinstance(error, aiosmtplib.SMTPResponseException) and error.code >= 400:
            raise _refusal(server, "the mail", error) from None
        raise OutcomeUnknown(f"{server} went silent while it was taking the mail.") from None


async def _say_goodbye(client: aiosmtplib.SMTP) -> None:
    with suppress(*_FAULTS):
        await client.quit(timeout=_GOODBYE_SECONDS)


def _refusal(server: MailServer, what: str, error: aiosmtplib.SMTPResponseException) -> WilldoError:
    kind = ToolError if error.code >= 500 else Unavailable
    return kind(f"{server} refused {what} ({error.code} {error.message}), so nothing was sent.")
