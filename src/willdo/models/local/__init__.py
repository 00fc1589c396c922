"""A model that willdo downloads and runs itself. The `local` extra's libraries load on first use."""

from willdo.models.local.engine import LocalEngine
from willdo.models.local.fetch import Progress, Stage, download_size, fetch_files, fetch_model
from willdo.models.local.names import CHOICES, SMALL, LocalModelChoice, is_ready, model_path

__all__ = [
    "CHOICES",
    "SMALL",
    "LocalEngine",
    "LocalModelChoice",
    "Progress",
    "Stage",
    "download_size",
    "fetch_files",
    "fetch_model",
    "is_ready",
    "model_path",
]
