"""Texts as vectors that are close when their meanings are, in any of a dozen languages.

Nothing here reaches the network: the model comes with a local model or by `willdo embeddings`, and loads on
first use.
"""

from __future__ import annotations

import asyncio
import hashlib
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from willdo.tools.encoder import Encoder, Vectors

MODEL = "ibm-granite/granite-embedding-107m-multilingual"
FILES = ("config.json", "sentencepiece.bpe.model", "model.safetensors")
LIBRARIES = ("numpy", "sentencepiece", "threadpoolctl")
_BATCH = 32


class Embeddings:
    def __init__(self, models: Path) -> None:
        self.folder = models / MODEL
        self._encoder: Encoder | None = None
        self._loading = threading.Lock()

    @property
    def is_installed(self) -> bool:
        """A file takes its name only when it is whole, so a download under way does not count."""
        return all((self.folder / name).is_file() for name in FILES) and all(map(find_spec, LIBRARIES))

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row for each of a few texts. The product of two rows is their cosine."""
        return await asyncio.to_thread(lambda: self._loaded().encode(texts))

    async def embed_and_cache(self, texts: Sequence[str]) -> Vectors:
        """For any number of texts. The cache is never emptied, so it is no place for what a person wrote."""
        await asyncio.to_thread(self._loaded)
        import numpy as np

        # A thread cannot be cancelled, so each is given only a moment's work.
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return np.concatenate([await asyncio.to_thread(self._through_cache, batch) for batch in batches])

    def _through_cache(self, texts: Sequence[str]) -> Vectors:
        import numpy as np

        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        with closing(sqlite3.connect(self.folder / "vectors.db")) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            places = ", ".join("?" * len(keys))
            known = dict(cache.execute(f"SELECT key, vector FROM vectors WHERE key IN ({places})", keys))
            if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
                vectors = self._loaded().encode(list(new.values()))
                made = {key: vector.tobytes() for key, vector in zip(new, vectors, strict=True)}
                cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
                known |= made
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])

    def _loaded(self) -> Encoder:
        with self._loading:
            if self._encoder is None:
                from threadpoolctl import threadpool_limits

                from willdo.tools.encoder import Encoder

                # numpy would take every processor, and the language model may need them.
                threadpool_limits(1, "blas")
                self._encoder = Encoder(self.folder)
            return self._encoder
