"""Real mail servers on loopback, with TLS from an authority made for the test: aiosmtpd and Dovecot."""

import asyncio
import email
import email.policy
import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.client import PATIENCE

ADDRESS = "me@example.org"
PASSWORD = "the-mailbox-password"


class Authority:
    def __init__(self, folder):
        authority = trustme.CA()
        self.file, self.server_file = folder / "authority.pem", folder / "server.pem"
        authority.cert_pem.write_to_path(self.file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.server_file)

    @property
    def settings(self):
        return {"mail.address": f"Me <{ADDRESS}>", "mail.password": PASSWORD, "mail.ca_file": str(self.file)}


class Smtp:
    def __init__(self):
        self.settings = {}
        self.envelopes = []
        self.goodbyes = 0
        self.refusals = {}
        """Replies, by the recipient that gets them."""
        self.hangs_up = False
        """Take the mail, then drop the line before saying so."""

    @property
    def mails(self):
        return [email.message_from_bytes(one.content, policy=email.policy.default) for one in self.envelopes]

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK" if session.authenticated else "530 Sign in first")

    async def handle_QUIT(self, server, session, envelope):
        self.goodbyes += 1
        return "221 Bye"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@asynccontextmanager
async def smtp_server(authority, security="starttls"):
    smtp, context = Smtp(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(authority.server_file)
    upgrade = {"tls_context": context, "require_starttls": True} if security == "starttls" else {}

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=tuple(given) == (ADDRESS.encode(), PASSWORD.encode()), handled=False)

    def connection():
        return SMTP(smtp, hostname="test", authenticator=check, auth_require_tls=bool(upgrade), **upgrade)

    loop = asyncio.get_running_loop()
    server = await loop.create_server(connection, "127.0.0.1", 0, ssl=context if security == "tls" else None)
    place = {"mail.smtp_host": "127.0.0.1", "mail.smtp_port": server.sockets[0].getsockname()[1]}
    smtp.settings = authority.settings | place | ({"mail.smtp_security": "tls"} if security == "tls" else {})
    try:
        yield smtp
    finally:
        server.close()


_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap
ssl = required
ssl_cert = <{certificate}
ssl_key = <{certificate}
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Imap:
    def __init__(self, authority):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.starttls_port, self.tls_port = one.getsockname()[1], other.getsockname()[1]
        self.settings = authority.settings | {
            "mail.imap_host": "127.0.0.1",
            "mail.imap_port": self.starttls_port,
        }
        self._trust = ssl.create_default_context(cafile=authority.file)

    def connect(self):
        client = imaplib.IMAP4_SSL("127.0.0.1", self.tls_port, ssl_context=self._trust, timeout=PATIENCE)
        client.login(ADDRESS, PASSWORD)
        return client


@contextmanager
def imap_server(authority):
    program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program or not subprocess.check_output([program, "--version"]).startswith(b"2.3"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "It needs Dovecot 2.3 (dovecot-imapd)."
        )
    # Dovecot will not handle mail as root.
    user, imap = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody"), Imap(authority)
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user.pw_uid)
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name, "password": PASSWORD}
        config = Path(folder, "dovecot.conf")
        config.write_text(
            _DOVECOT.format(folder=folder, certificate=authority.server_file, **names, **vars(imap))
        )
        with subprocess.Popen([program, "-F", "-c", config]) as server:
            try:
                _wait_for(imap, server)
                yield imap
            finally:
                server.terminate()


def _wait_for(imap, server):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), imap.connect():
            return
        time.sleep(0.05)
    pytest.fail("Dovecot did not start.")
