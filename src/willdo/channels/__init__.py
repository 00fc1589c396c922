"""Reaches people where they are: the outbox that delivers their notices, and mail and Telegram."""
