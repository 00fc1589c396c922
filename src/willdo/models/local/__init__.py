"""A model that willdo downloads and runs itself. The `local` extra's libraries load on first use."""

from willdo.models.local.choices import CHOICES, SMALL, Choice
from willdo.models.local.engine import Engine
from willdo.models.local.fetch import download_size, fetch_files, fetch_model
from willdo.models.local.names import is_ready, model_path
from willdo.models.local.process import Address
from willdo.models.local.progress import Progress, Stage

__all__ = [
    "CHOICES",
    "SMALL",
    "Address",
    "Choice",
    "Engine",
    "Progress",
    "Stage",
    "download_size",
    "fetch_files",
    "fetch_model",
    "is_ready",
    "model_path",
]
