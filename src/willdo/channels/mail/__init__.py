"""The configured mailbox: sending over SMTP, reading over IMAP, and the tools and channel built on them."""
