"""What the page's tests need of the machine. Where something is missing they skip, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

WEB = Path(__file__).parents[2] / "web"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"This needs {what}.")
    return found


def node():
    need(
        (WEB / "node_modules").is_dir(), "the page's packages: install Node 20.19 or later, then `make page`"
    )
    return need(shutil.which("node"), "Node 20.19 or later on PATH")
