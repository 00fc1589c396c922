from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import Field, field_validator

from willdo.core.settings.section import Password, Section

Security: TypeAlias = Literal["tls", "starttls", "none"]


class MailSettings(Section):
    """One mailbox, which is the owner's unless it is shared."""

    address: str | None = None
    """Whom mail is from, as in `Ann Lee <ann@example.org>`."""
    username: str | None = None
    """The name to sign in with, where that is not the address."""
    password: Password | None = None
    """Most providers want an app password here. With none, willdo sends without signing in."""
    smtp_host: str | None = None
    """The server that sends. `send_email` and mail channels need it."""
    smtp_port: int = Field(default=587, ge=1, le=65_535)
    """Usually 587 or 465."""
    smtp_security: Security | None = None
    """`tls`, `starttls` or `none`. When not set, `tls` on port 465 and `starttls` on any other."""
    imap_host: str | None = None
    """The server to search and read. The mail tools that read are offered once it is set."""
    imap_port: int = Field(default=993, ge=1, le=65_535)
    """Usually 993 or 143."""
    imap_security: Security | None = None
    """`tls`, `starttls` or `none`. When not set, `tls` on port 993 and `starttls` on any other."""
    ca_file: Path | None = None
    """A PEM file of authorities to trust in place of the system's, for a server with a private one."""
    senders: tuple[str, ...] = ()
    """Who beside the owner may send from this mailbox and get notices by mail. `["*"]` is everyone."""
    readers: tuple[str, ...] = ()
    """Who beside the owner may search and read this mailbox."""

    @field_validator("address", "username", "smtp_host", "imap_host", mode="before")
    @classmethod
    def _trimmed(cls, text: object) -> object:
        return text.strip() or None if isinstance(text, str) else text

    @field_validator("smtp_security", "imap_security", mode="before")
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.strip().lower().replace("ssl", "tls") if isinstance(word, str) else word
