"""Builds the page into wheels and sdists. Without Node the package is whole but for its page."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PageBuild(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        page = root / "src/willdo/server/page"
        came_in_sdist = (root / "PKG-INFO").exists() and page.exists()
        if version == "editable" or came_in_sdist:
            return
        try:
            _build(root / "web", page)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"The page was not built. It needs Node 20.19 or later. ({error})")


def _build(source: Path, page: Path) -> None:
    """In a copy, so that a checkout's own `node_modules` is left as it is."""
    npm = shutil.which("npm") or "npm"
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(source, Path(scratch, "web"), ignore=shutil.ignore_patterns("node_modules"))
        subprocess.run([npm, "ci", "--omit=dev", "--ignore-scripts"], cwd=copy, check=True)
        subprocess.run([npm, "run", "build", "--", "--outDir", page], cwd=copy, check=True)
