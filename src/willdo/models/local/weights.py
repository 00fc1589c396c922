"""Read safetensors files one tensor at a time, so that a model need not fit in memory."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from willdo.core.errors import InvalidInput

MAX_HEADER_BYTES = 100_000_000
# numpy has no bfloat16, which is the upper half of a float32.
STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    number_type: str
    file: Path
    offset: int

    def read(self) -> NDArray[np.float32]:
        stored: NDArray[Any] = np.fromfile(
            self.file, STORED_AS[self.number_type], math.prod(self.shape), offset=self.offset
        )
        if self.number_type == "BF16":
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return stored.astype(np.float32, copy=False).reshape(self.shape)


def weights_in(folder: Path) -> list[Weight]:
    return [weight for file in sorted(folder.glob("model*.safetensors")) for weight in _weights_of(file)]


def _weights_of(file: Path) -> list[Weight]:
    size = file.stat().st_size
    damaged = InvalidInput(f"{file} is cut short or is not a safetensors file. Download it again.")
    with file.open("rb") as stream:
        header_bytes = int.from_bytes(stream.read(8), "little")
        if not 0 < header_bytes <= min(MAX_HEADER_BYTES, size - 8):
            raise damaged
        header = json.loads(stream.read(header_bytes))
    header.pop("__metadata__", None)
    start = 8 + header_bytes
    for name, entry in header.items():
        if start + entry["data_offsets"][1] > size:
            raise damaged
        if entry["dtype"] not in STORED_AS:
            raise InvalidInput(
                f"{name} in {file} is stored as {entry['dtype']}. Use the unquantised model, or a GGUF."
            )
    return [
        Weight(name, tuple(entry["shape"]), entry["dtype"], file, start + entry["data_offsets"][0])
        for name, entry in header.items()
    ]
