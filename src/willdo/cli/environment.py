"""The variables that configure a server, and whether a running one was given the same."""

import hashlib
import os
from collections.abc import Mapping

_NOT_SETTINGS = ("WILLDO_HOME", "WILLDO_URL", "WILLDO_TOKEN")


def settings() -> dict[str, str]:
    return {
        name: value.strip()
        for name, value in os.environ.items()
        if name.startswith(("WILLDO_", "OPENAI_")) and name not in _NOT_SETTINGS and value.strip()
    }


def marks() -> dict[str, str]:
    """Three bytes of each value's hash: enough to notice a change, and too few to give a key away."""
    return {
        name: hashlib.blake2s(os.fsencode(value), digest_size=3).hexdigest()
        for name, value in settings().items()
    }


def differences(theirs: Mapping[str, str]) -> list[str]:
    return sorted({name for name, _ in marks().items() ^ theirs.items()})
