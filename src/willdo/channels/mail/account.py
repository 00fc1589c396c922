"""Who may use the mailbox, and how its servers are reached."""

import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from willdo.core.errors import Conflict, Forbidden
from willdo.core.settings.mail import MailSettings, Security
from willdo.store import people


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    security: Security
    username: str
    password: str | None = field(repr=False)
    ca_file: Path | None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def trust(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file and self.ca_file.expanduser())
        except OSError as error:
            raise Conflict(f"`mail.ca_file` cannot be read as PEM certificates ({error}). Mend it.") from None


def sending_server(mail: MailSettings, owner: str) -> Server:
    if not (mail.smtp_host and mail.address):
        raise Conflict(
            "Mail is not set up. An admin can set `mail.address`, `mail.smtp_host` and `mail.password` "
            "in config.toml, and `mail.smtp_port` if it is not 587."
        )
    if not _is_among(owner, mail.senders):
        raise Forbidden("The mailbox is not yours to send from. An admin can add you to `mail.senders`.")
    security = mail.smtp_security or ("tls" if mail.smtp_port == 465 else "starttls")
    return _server(mail, mail.smtp_host, mail.smtp_port, security)


def reading_server(mail: MailSettings, owner: str) -> Server:
    if not may_read(mail, owner):
        raise Forbidden("You have no mailbox to read. An admin can set `mail.imap_host` and `mail.readers`.")
    if not (mail.password and (mail.username or mail.address)):
        raise Conflict("Reading mail needs `mail.address` and `mail.password`. An admin can set them.")
    security = mail.imap_security or ("tls" if mail.imap_port == 993 else "starttls")
    return _server(mail, mail.imap_host or "", mail.imap_port, security)


def may_read(mail: MailSettings, owner: str) -> bool:
    return bool(mail.imap_host) and _is_among(owner, mail.readers)


def _is_among(owner: str, names: Iterable[str]) -> bool:
    return owner == people.OWNER or any(name.strip().casefold() in ("*", owner.casefold()) for name in names)


def _server(mail: MailSettings, host: str, port: int, security: Security) -> Server:
    username = mail.username or (mail.address or "").rpartition("<")[2].rstrip(">")
    password = mail.password.get_secret_value() if mail.password else None
    return Server(host, port, security, username, password, mail.ca_file)
