"""What a Llama model's config.json says about its shape."""

import math
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError, model_validator

from willdo.core.errors import InvalidInput


class Rope(BaseModel, frozen=True):
    rope_theta: float = 10_000
    rope_type: Literal["default", "llama3"] = Field(
        "default", validation_alias=AliasChoices("rope_type", "type")
    )
    factor: float = 8
    low_freq_factor: float = 1
    high_freq_factor: float = 4
    original_max_position_embeddings: int = 8192

    def slowing(self, depth: float) -> float:
        """Llama 3.1 stretches its window by slowing the slow rotations and leaving the fast ones alone."""
        turns = self.original_max_position_embeddings / (math.tau * math.pow(self.rope_theta, depth))
        kept = (turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)
        kept = min(1.0, max(0.0, kept))
        return 1 / ((1 - kept) / self.factor + kept)


class Llama(BaseModel, frozen=True):
    model_type: Literal["llama"]
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    max_position_embeddings: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: float = 1e-6
    rope: Rope

    @model_validator(mode="before")
    @classmethod
    def _gather_rope(cls, config: Any) -> Any:
        """Transformers 4 has these at the top and in `rope_scaling`; 5 has them in `rope_parameters`."""
        if not isinstance(config, dict):
            return config
        nested = config.get("rope_parameters") or config.get("rope_scaling") or {}
        return config | {"rope": config | nested}

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def rope_factors(self) -> list[float]:
        if self.rope.rope_type == "default":
            return []
        return [self.rope.slowing(row / self.head_size) for row in range(0, self.head_size, 2)]


def read_architecture(config: bytes) -> Llama:
    try:
        return Llama.model_validate_json(config)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"])) or "config.json"
        raise InvalidInput(
            f"willdo converts only plain Llama-architecture models ({setting}: {first['msg']}). "
            "Use a GGUF of this model."
        ) from error
