"""Keeps known secrets out of logs, errors, prompts and skills."""

from bisect import insort
from typing import Any

# Anything shorter is a placeholder such as "ollama", and hiding it would mangle ordinary text.
_SHORTEST_SECRET = 12
_secrets: list[str] = []
"""Longest first, so that a secret which holds another is hidden whole."""


def keep_secret(value: str | None) -> None:
    if value and len(value) >= _SHORTEST_SECRET and value not in _secrets:
        insort(_secrets, value, key=lambda secret: -len(secret))


def redact(value: Any) -> Any:
    """The same text or JSON value, with every known secret replaced."""
    if isinstance(value, str):
        for secret in _secrets:
            value = value.replace(secret, "[secret]")
    elif isinstance(value, dict):
        return {redact(key): redact(item) for key, item in value.items()}
    elif isinstance(value, list):
        return [redact(item) for item in value]
    return value
