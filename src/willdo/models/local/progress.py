"""How far a model is from ready."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias


class Stage(StrEnum):
    DOWNLOADING = "downloading"
    CONVERTING = "converting"


@dataclass(frozen=True)
class Progress:
    stage: Stage
    done_bytes: int
    total_bytes: int


OnProgress: TypeAlias = Callable[[Progress], None]
