"""An XLM-RoBERTa sentence encoder in numpy. Only the `local` extra has the libraries that it imports.

Nine tenths of the weights are the vocabulary's vectors. They stay in the file, and a text reads only the
rows of its own tokens, so the encoder holds far less memory than a general runtime would.
"""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

Vectors: TypeAlias = NDArray[np.float32]

MOST_TOKENS = 128
_START, _END, _UNKNOWN = 0, 2, 3
_FIRST_POSITION = 2
_VOCABULARY = "embeddings.word_embeddings.weight"


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))
        stored = _bfloat16_tensors(folder / "model.safetensors")
        self._vocabulary = stored.pop(_VOCABULARY)
        self._weights = {name: _widened(tensor) for name, tensor in stored.items()}

    def encode(self, texts: Sequence[str]) -> Vectors:
        """A row of length one for each text, of which the first `MOST_TOKENS` tokens are read."""
        tokens = [self._tokens(text) for text in texts]
        # The texts stand end to end, with no padding, and only attention looks at each by itself.
        starts = np.cumsum([0, *map(len, tokens)])[:-1]
        positions = np.concatenate([np.arange(len(one)) for one in tokens]) + _FIRST_POSITION
        states = _widened(self._vocabulary[np.concatenate(tokens)])
        states += self._weights["embeddings.position_embeddings.weight"][positions]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalised("embeddings", states)
        for number in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{number}", states, starts)
        # The model was trained to gather a text's meaning in its first token.
        vectors: Vectors = states[starts] / np.linalg.norm(states[starts], axis=1, keepdims=True)
        return vectors

    def _tokens(self, text: str) -> list[int]:
        """The model's numbers are SentencePiece's plus one, except that of an unknown piece."""
        pieces = self._tokenizer.encode(text.encode(errors="replace"))[: MOST_TOKENS - 2]
        return [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]

    def _layer(self, name: str, states: Vectors, starts: NDArray[np.int64]) -> Vectors:
        parts = (self._dense(f"{name}.attention.self.{part}", states) for part in ("query", "key", "value"))
        by_text = zip(*(np.split(part, starts[1:]) for part in parts), strict=True)
        attended = np.concatenate([self._attention(*one) for one in by_text])
        states = states + self._dense(f"{name}.attention.output.dense", attended)
        states = self._normalised(f"{name}.attention.output", states)
        inner = _gelu(self._dense(f"{name}.intermediate.dense", states))
        return self._normalised(f"{name}.output", states + self._dense(f"{name}.output.dense", inner))

    def _attention(self, query: Vectors, key: Vectors, value: Vectors) -> Vectors:
        length, heads = len(query), self._config["num_attention_heads"]
        query, key, value = (one.reshape(length, heads, -1).swapaxes(0, 1) for one in (query, key, value))
        scores = query @ key.swapaxes(1, 2) / math.sqrt(query.shape[-1])
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attended: Vectors = shares @ value / shares.sum(axis=-1, keepdims=True)
        return attended.swapaxes(0, 1).reshape(length, -1)

    def _dense(self, name: str, states: Vectors) -> Vectors:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, name: str, states: Vectors) -> Vectors:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        standard: Vectors = (states - states.mean(axis=-1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Vectors) -> Vectors:
    """The usual approximation, since numpy has no error function."""
    gate: Vectors = np.tanh(math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values))
    return 0.5 * values * (1 + gate)


def _bfloat16_tensors(file: Path) -> dict[str, NDArray[np.uint16]]:
    """Views of a safetensors file, which the system reads as they are used."""
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        data = np.asarray(np.memmap(file, np.uint8, "r", offset=stream.tell()))
    header.pop("__metadata__", None)
    if any(entry["dtype"] != "BF16" for entry in header.values()):
        raise ValueError(f"{file} holds numbers that are not bfloat16.")
    return {
        name: data[slice(*entry["data_offsets"])].view("<u2").reshape(entry["shape"])
        for name, entry in header.items()
    }


def _widened(tensor: NDArray[np.uint16]) -> Vectors:
    """A bfloat16 is the upper half of a float32."""
    return np.left_shift(tensor, 16, dtype=np.uint32).view(np.float32)
