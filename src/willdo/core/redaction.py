"""Keeps known secrets out of logs, errors, prompts and skills."""

import re
from bisect import insort
from typing import Any

MARK = "[secret]"
_SHORTEST_SECRET = 4
_SHORTEST_PLAIN_KEY = 12
_SHORTEST_PLAIN_PASSWORD = 8
_secrets: list[str] = []
"""Longest first, so that a secret which holds another is hidden whole."""


def register_secret(value: str | None, is_password: bool = False) -> None:
    """A short key is often a placeholder or a setting, such as "ollama" or "4096", and a short password may
    be an ordinary word. Hiding those would mangle ordinary text, and so show what they are."""
    # A log is redacted a line at a time, so each line of a key such as a PEM file is a secret too.
    for secret in {value or "", *(value or "").splitlines()}:
        if _can_be_told_apart(secret, is_password and secret == value) and secret not in _secrets:
            insort(_secrets, secret, key=lambda one: -len(one))


def redact(value: Any) -> Any:
    """The same text or JSON value, with every known secret replaced."""
    if isinstance(value, str):
        for secret in _secrets:
            if len(secret) >= _SHORTEST_PLAIN_PASSWORD:
                value = value.replace(secret, MARK)
            elif secret in value:
                value = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MARK, value)
    elif isinstance(value, dict):
        return {redact(key): redact(item) for key, item in value.items()}
    elif isinstance(value, list):
        return [redact(item) for item in value]
    return value


def _can_be_told_apart(secret: str, is_password: bool) -> bool:
    if len(secret) >= (_SHORTEST_PLAIN_PASSWORD if is_password else _SHORTEST_PLAIN_KEY):
        return True
    if is_password:
        return len(secret) >= _SHORTEST_SECRET and not secret.isalpha()
    is_mixed = any(map(str.isalpha, secret)) and any(map(str.isdigit, secret))
    return len(secret) >= _SHORTEST_PLAIN_PASSWORD and is_mixed
